// Ordinary slips, each of which must throw or do what was meant.
#include <atomic>
#include <optional>
#include <thread>

#include "testing.h"
#include "weft/ops/rules.h"

using namespace weft;
using namespace weft::testing;

namespace {

struct Waiting {
  static constexpr auto signature = "waiting(x) -> y";
  TensorType infer(const TensorType& x) const { return x; }
};

/// A smoothing step that keeps both ends, with the slices' ends counted from the back or computed from the size.
Value smoothed(const Value& u, bool computed) {
  const Dim n = u.dim(0), back = computed ? n : 0;
  const Value inner = (slice(u, 0, back - 2) + slice(u, 2, n)) / 2;
  return concat({slice(u, 0, 1), inner, slice(u, back - 1, n)});
}

}  // namespace

// NOLINTBEGIN(bugprone-use-after-move)
TEST_CASE("a moved-from Tensor or Graph throws, until it is assigned to") {
  Tensor tensor = Tensor::from<float>({1, 2});
  const Tensor taken = std::move(tensor);
  const Value x = Graph().input("x", f32, {"n"});
  Program program = compile({x}, {-x});
  const std::vector<std::function<void()>> uses{
      [&] { tensor.at(0); },   [&] { tensor.data<float>(); }, [&] { tensor.clone(); },  [&] { to_string(tensor); },
      [&] { tensor.count(); }, [&] { tensor.set(0, 1); },     [&] { program(tensor); }, [&] { tensor.reshaped({2}); }};
  for (const auto& use : uses) check_mentions(error_of(use), {"moved from"});
  tensor = taken;
  CHECK(tensor.at(1).as<float>() == 2);

  Graph graph;
  const Graph other = std::move(graph);
  check_mentions(error_of([&] { graph.input("x", f32, {}); }), {"moved from"});
  check_mentions(error_of([&] { graph.read(Parameter(taken)); }), {"moved from"});
  check_mentions(error_of([&] { const NameScope scope(graph, "name"); }), {"moved from"});

  KernelRegistry kernels = default_kernels();
  const KernelRegistry moved = std::move(kernels);  // NOLINT(performance-move-const-arg)
  CHECK(kernels.keys().size() == moved.keys().size());
}
// NOLINTEND(bugprone-use-after-move)

TEST_CASE("a Program throws while another thread runs it") {
  std::atomic<bool> has_started = false, may_end = false;
  KernelRegistry kernels = default_kernels();
  kernels.add("waiting", Backend::cpu, Layout::row_major, {f32}, {[&](KernelSetup&) -> Launch {
                return [&](const KernelCall& call) {
                  has_started = true;
                  has_started.notify_all();
                  may_end.wait(false);
                  *call.output<float>() = 7;
                };
              }});
  const Value x = Graph().input("x", f32, {});
  Program program = compile({x}, {apply_op(Waiting{}, {x})}, {.kernels = kernels});
  std::thread first([&] { program(Tensor(f32, {})); });
  has_started.wait(false);
  check_mentions(error_of([&] { program(Tensor(f32, {})); }), {"another thread"});
  may_end = true;
  may_end.notify_all();
  first.join();
  CHECK(program(Tensor(f32, {}))[0].item<float>() == 7);
}

TEST_CASE("a stencil unrolls any number of times on a named size") {
  for (const Dim& size : {Dim("n"), 2 * Dim("n") + 1, Dim("n") + Dim("m")}) {
    for (const bool computed : {false, true}) {
      CAPTURE(to_string(size));
      CAPTURE(computed);
      const Graph g;
      const Value n = g.input("n", f32, {"n"}), m = g.input("m", f32, {"m"});
      Value named = square(arange(g, size, f64)), fixed = square(arange(g, 7, f64));
      for (int step = 0; step < 300; ++step) {
        named = smoothed(named, computed);
        fixed = smoothed(fixed, computed);
      }
      const int64_t count = size == Dim("n") ? 7 : 3;
      check_close(compile({n, m}, {named})(Tensor(f32, {count}), Tensor(f32, {4}))[0], evaluate(fixed));
    }
  }
}

TEST_CASE("deeply nested sizes keep their values") {
  const Rng rng(0);
  for (int trial = 0; trial < 20; ++trial) {
    const Sizes bounds = rng.integers({80}, -9, 30).to_vector<int64_t>();
    const auto nested = [&](const Dim& n) {
      Dim size = n;
      for (size_t k = 0; k < bounds.size(); k += 4) {
        size = max(min(size + bounds[k], 3 * n - bounds[k + 1]), bounds[k + 2]);
        size = size + min(max(bounds[k + 3] - size, 0), 1) * n;
      }
      return size;
    };
    const Value x = Graph().input("x", f32, {"n"});
    Program program = compile({x}, {size_value(x.graph(), nested("n"))});
    for (int64_t n = 0; n < 50; ++n) CHECK(program(Tensor(f32, {n}))[0].item<int64_t>() == nested(n).value());
  }
}

TEST_CASE("a scope may replace another") {
  const Graph g;
  const Value x = g.input("x", f32, {2, 2});
  auto name = std::make_unique<NameScope>(g, "first");
  name = std::make_unique<NameScope>(g, "second");
  CHECK(to_string(-x).ends_with("# second\n"));
  name.reset();
  CHECK(to_string(-x).find('#') == std::string::npos);

  auto precision = std::make_unique<nn::MixedPrecision>(g);
  precision = std::make_unique<nn::MixedPrecision>(g);
  check_mentions(to_string(matmul(x, x)), {"bf16"});
  precision.reset();
  CHECK(to_string(matmul(x, x)).find("bf16") == std::string::npos);
}
