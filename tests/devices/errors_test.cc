// What goes wrong on a device throws, changes no parameter, and leaves the Program usable.
#include "tested_device.h"

#ifdef WEFT_HAS_XPU
#include "weft/backends/device/kernels/kernels.h"
#include "weft/backends/xpu/opencl.h"
#endif

using namespace weft;
using namespace weft::testing;

namespace {

Value pinned(const std::string& backend, const Value& x, const std::function<Value(const Value&)>& function) {
  const BackendScope scope(x.graph(), backend);
  return function(x);
}

}  // namespace

TEST_CASE("an index out of range, wherever it is met, changes no parameter anywhere") {
  if (!has_device()) return;
  for (const std::string& looks_up : {tested_device(), std::string(Backend::cpu)}) {
    const Parameter on_device(Tensor(f32, {})), on_host(Tensor(f32, {}));
    const Graph graph;
    const Value index = graph.input("index", i64, {2}), table = graph.constant(Tensor::from<float>({10, 20, 30}));
    const int line = __LINE__ + 1;
    const Value picked = pinned(looks_up, table, [&](const Value& x) { return gather(x, index); });
    const auto count = [](const Value& x) { return x + 1; };
    const Updates updates = assign(on_device, pinned(tested_device(), graph.read(on_device), count)) +
                            assign(on_host, count(graph.read(on_host)));
    Program program = compile({index}, {picked}, {.updates = updates, .backend = Backend::cpu});
    for (int run = 1; run <= 3; ++run) {
      check_mentions(error_of([&] {
                       program(Tensor::from<int64_t>({0, 7}));
                     }),
                     {"gather", "7", "out of range", "errors_test.cc:" + std::to_string(line)});
      check_close(program(Tensor::from<int64_t>({-1, 1}))[0], Tensor::from<float>({30, 20}));
      CHECK(on_device.value().item<int>() == run);
      CHECK(on_host.value().item<int>() == run);
    }
  }
}

TEST_CASE("an error on the device holds back the updates that are already queued behind it") {
  if (!has_device()) return;
  const Parameter total(Tensor(i64, {}));
  const Graph graph;
  const Value x = graph.input("x", i64, {});
  Program program = compile({x}, {remainder(x + 7, x)},
                            {.updates = assign(total, graph.read(total) + 1), .backend = tested_device()});
  for (int run = 1; run <= 3; ++run) {
    CHECK(program(Tensor::full(i64, {}, 2))[0].item<int>() == 1);
    check_mentions(error_of([&] { program(Tensor(i64, {})); }), {"remainder", "divided by 0"});
    CHECK(total.value().item<int>() == run);
  }
}

TEST_CASE("a plan that does not fit in the device's memory") {
  if (!has_device()) return;
  const Graph graph;
  const Value x = graph.input("x", f32, {"n"});
  Program program = compile({x}, {sum(cumsum(unsqueeze(x, {1}) * x, 0))}, {.backend = tested_device()});
  check_mentions(error_of([&] { program(Tensor(f32, {1 << 20})); }), {tested_device(), "out of memory"});
  CHECK(program(Tensor::from<float>({1, 2}))[0].item<float>() == 12);
}

#ifdef WEFT_HAS_XPU

TEST_CASE("a kernel that does not build") {
  if (!has_device()) return;
  using namespace detail::device;
  KernelRegistry kernels = default_kernels();
  auto& driver = dynamic_cast<Driver&>(detail::KernelTable::of(kernels).backend(tested_device()).device());
  const auto prepare = [](KernelSetup& setup) {
    KernelSource source(setup, setup.outputs[0].count());
    source.buffer("y", Memory::output(setup));
    source.line("y[item] = {};", setup.outputs[0].count() == 1 ? "5" : "undeclared");
    return source.finish();
  };
  Registrar(detail::KernelTable::to_edit(kernels), tested_device(), [&]() -> Driver& {
    return driver;
  }).add("erf", Layout::row_major, {f32}, {prepare});

  const Graph graph;
  const Value x = graph.input("x", f32, {"n"});
  Program program = compile({x}, {erf(x)}, {.backend = tested_device(), .kernels = kernels});
  check_mentions(error_of([&] { program(Tensor(f32, {2})); }), {tested_device(), "cannot build kernels"});
  CHECK(program(Tensor(f32, {1}))[0].item<float>() == 5);
}

TEST_CASE("a device without float64 leaves those nodes to the cpu") {
  if (tested_device() != Backend::xpu || !has_device()) return;
  detail::xpu::FoundDevice found = detail::xpu::chosen_device();
  found.has_float64 = false;
  detail::xpu::OpenClDriver driver(found);
  KernelRegistry kernels = default_kernels();
  detail::device::register_backend(detail::KernelTable::to_edit(kernels), Backend::xpu,
                                   [&]() -> detail::device::Driver& { return driver; });

  const Graph graph;
  const Value x = graph.input("x", f32, {3}), y = cumsum(cast(sqrt(flip(cast(x * x, f64), {0})), f32), 0);
  Program program = compile({x}, {y}, {.backend = Backend::xpu, .kernels = kernels});
  const Tensor values = Tensor::from<float>({1, -2, 3});
  check_close(program(values)[0], Tensor::from<float>({3, 5, 6}));
  CHECK(program.plan({values}).fallbacks == std::vector<std::string>{"cast", "sqrt"});
  check_mentions(error_of([&] { compile({x}, {y}, {.backend = Backend::xpu, .strict = true, .kernels = kernels}); }),
                 {"cast", "the device has no float64"});
}

#else

TEST_CASE("kernels that do not build, and devices without float64") {
  MESSAGE("skipped: this build has no backend xpu");
}

#endif
