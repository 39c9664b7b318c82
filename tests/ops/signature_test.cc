// The ops whose grad ops have kernels of their own.
#include "testing.h"
#include "weft/core/kernel/kernel_table.h"

using namespace weft;
using namespace weft::testing;

namespace {

/// How often one run calls the kernel `name`, when it computes a derivative of `function`.
int calls_of(const std::string& name, int order, const std::function<Value(const Value&)>& function) {
  int calls = 0;
  KernelRegistry kernels = default_kernels();
  const detail::KernelEntry original = detail::KernelTable::of(kernels).at(name, Backend::cpu, f32);
  kernels.add(name, Backend::cpu, original.key.layout, {f32}, {[&](KernelSetup& setup) -> Launch {
                return [&calls, launch = original.kernel->prepare(setup)](const KernelCall& call) {
                  ++calls;
                  launch(call);
                };
              }});

  const Graph graph;
  const Value x = graph.input("x", f32, {2, 4, 1, 3});
  Value derivative = function(x);
  for (int k = 0; k < order; ++k) derivative = grad(sum(square(derivative)), x);
  const Tensor x0 = Rng(0).normal({2, 4, 1, 3});
  Program counted =
      compile({x}, {derivative}, {.backend = Backend::cpu, .optimizations = Optimizations::none(), .kernels = kernels});
  check_close(counted(x0)[0], compile({x}, {derivative})(x0)[0]);
  return calls;
}

}  // namespace

TEST_CASE("backward calls the registered kernel of each signature grad op") {
  const auto centred = [](const Value& x) { return x - mean(x, 1, true); };
  CHECK(calls_of("squeeze_grad", 1, [](const Value& x) { return squeeze(x, {2}); }) == 1);
  CHECK(calls_of("flatten_grad", 1, [](const Value& x) { return flatten(x, 1, 2); }) == 1);
  CHECK(calls_of("flatten_with_xshape", 1, [](const Value& x) { return flatten(x, 1, 2); }) == 1);
  CHECK(calls_of("flatten", 0, [](const Value& x) { return flatten(x, 1, 2); }) == 1);
  CHECK(calls_of("flatten_with_xshape", 0, [](const Value& x) { return flatten(x, 1, 2); }) == 0);
  CHECK(calls_of("subtract_grad", 1, centred) == 1);
  CHECK(calls_of("subtract_double_grad", 1, centred) == 0);
  CHECK(calls_of("subtract_double_grad", 2, centred) == 1);
  CHECK(calls_of("pixel_shuffle_grad", 1, [](const Value& x) { return pixel_shuffle(x, 2); }) == 1);
  CHECK(calls_of("slice_grad", 1, [](const Value& x) { return slice(x, 1, 3, {.axis = 1}); }) == 1);
}

TEST_CASE("the backward of squeeze and flatten keeps no buffer of x alive") {
  constexpr int64_t count = 4096, bytes = count * sizeof(float);
  for (const bool squeezes : {true, false}) {
    const Graph graph;
    const Value input = graph.input("input", f32, {count, 1}), seed = graph.input("seed", f32, {count});
    const Value x = exp(input), y = squeezes ? squeeze(x) : flatten(x);
    const std::vector<Tensor> tensors{Tensor(f32, {count, 1}), Tensor(f32, {count})};
    const CompileOptions plain{.optimizations = Optimizations::none()};

    // When only the gradient is asked for, x is not even computed.
    const PlanSummary backward = compile({input, seed}, {grad(y, x, seed)}, plain).plan(tensors);
    REQUIRE(backward.kernels.size() == 1);
    CHECK(backward.kernels[0].name == (squeezes ? "squeeze_grad" : "flatten_grad"));
    check_mentions(backward.text, {"shape of %"});

    // Each step reads one array and writes one. A third would be x, waiting for backward.
    const PlanSummary both = compile({input, seed}, {sum(grad(y, x, -y))}, plain).plan(tensors);
    CHECK(count_kernels(both, "exp") == 1);
    CHECK(both.peak_live_bytes / bytes == 2);
  }
}

TEST_CASE("subtract_grad computes only the gradients that are wanted") {
  const Graph graph;
  const Value x = graph.input("x", f32, {2, 3}), y = graph.input("y", f32, {2});
  std::vector<bool> computed;
  KernelRegistry kernels = default_kernels();
  const detail::KernelEntry original = detail::KernelTable::of(kernels).at("subtract_grad", Backend::cpu, f32);
  kernels.add("subtract_grad", Backend::cpu, original.key.layout, {f32}, {[&](KernelSetup& setup) {
                computed = {setup.outputs[0].present, setup.outputs[1].present};
                return original.kernel->prepare(setup);
              }});
  Program program = compile({}, {grad(subtract(x, y, 0), y)}, {.kernels = kernels});
  CHECK(computed == std::vector{false, true});
  check_close(program()[0], Tensor::from<float>({-3, -3}));
}

TEST_CASE("a reshape of two named sizes is differentiated twice") {
  const Graph graph;
  const Value x = graph.input("x", f64, {"n", "m"});
  const Value flat = reshape(x, {-1}), swapped = reshape(flat, {"m", "n"});
  CHECK(to_string(flat.dim(0)) == to_string(Dim("n") * "m"));
  const Value first = grad(sum(swapped * swapped * swapped), x), second = grad(sum(first), x);
  Program program = compile({x}, {first, second, 3 * x * x, 6 * x});
  for (const Sizes& sizes : {Sizes{2, 3}, Sizes{5, 1}, Sizes{0, 4}}) {
    const std::vector<Tensor> results = program(Rng(1).normal(sizes, 0, 1, f64));
    check_close(results[0], results[2], 1e-14);
    check_close(results[1], results[3], 1e-14);
  }
}

TEST_CASE("slice_grad takes oneDNN's kernel for unit steps in float32") {
  if (!has_backend(Backend::onednn)) return;
  const auto backend_for = [](DType dtype, int64_t step) {
    const Graph graph;
    const Value x = graph.input("x", dtype, {3, 8}), y = slice(x, 2, 6, {.axis = 1, .step = step});
    const Value seed = graph.input("seed", dtype, y.shape()), dx = grad(y, x, seed);
    const Tensor seed0 = Rng(2).normal({3, 4 / step}, 0, 1, dtype);
    Program program = compile({seed}, {dx}, {.backend = Backend::onednn});
    check_close(program(seed0)[0], compile({seed}, {dx}, {.backend = Backend::cpu})(seed0)[0], 0);
    const PlanSummary plan = program.plan({seed0});
    CHECK(plan.fallbacks.empty() == (plan.kernels.at(0).backend == Backend::onednn));
    return plan.kernels.at(0).backend;
  };
  CHECK(backend_for(f32, 1) == Backend::onednn);
  CHECK(backend_for(f32, 2) == Backend::cpu);
  CHECK(backend_for(f64, 1) == Backend::cpu);
}
