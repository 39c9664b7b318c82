// Optimizers at the edges: 16-bit weights, huge gradients, and parameters that a loss does not reach.
#include "testing.h"

using namespace weft;
using namespace weft::optim;
using namespace weft::testing;

namespace {

using Make = std::function<std::unique_ptr<Optimizer>(const Parameters&, const StepOptions&)>;

template <class T, class Options>
Make maker(Options options) {
  return [=](const Parameters& parameters, const StepOptions& step) {
    return std::make_unique<T>(parameters, options, step);
  };
}

std::vector<Make> optimizers() {
  return {maker<SGD>(SGDOptions{.lr = 0.1, .momentum = 0.9, .weight_decay = 0.1}),
          maker<Adam>(AdamOptions{.lr = 0.1, .weight_decay = 0.1}),
          maker<AdamW>(AdamWOptions{.lr = 0.1, .weight_decay = 0.5}),
          maker<RMSprop>(RMSpropOptions{.momentum = 0.5, .centered = true})};
}

/// The weight after steps along these gradients.
Tensor stepped(const Optimizer& optimizer, const std::vector<double>& gradients) {
  const Parameter& weight = optimizer.parameters()[0];
  const Value gradient = Graph().input("gradient", weight.type().dtype, weight.type().shape);
  Program step = compile({gradient}, {}, {.updates = optimizer.step({gradient})});
  for (const double number : gradients) step(Tensor::full(gradient.dtype(), weight.value().sizes(), number));
  return weight.value();
}

Parameter three() { return Parameter(Tensor::full(f64, {2}, 3)); }

Program descent(const Optimizer& optimizer, const Parameter& weight) {
  return compile({}, {}, {.updates = optimizer.minimize(sum(square(Graph().read(weight))))});
}

}  // namespace

TEST_CASE("optimizers: 16-bit weights take the steps of float32 ones") {
  CHECK(stepped(Adam({Parameter(Tensor(f16, {}))}), {1e-3, 0}).item<double>() ==
        doctest::Approx(-0.00167).epsilon(2e-3).scale(0));
  CHECK(stepped(RMSprop({Parameter(Tensor(f16, {}))}), {0}).item<double>() == 0);
  for (const Make& make : optimizers()) {
    for (const DType dtype : {f16, bf16}) {
      for (const std::vector<double>& gradients : {std::vector{0x1p-12, 0x1p-12, 0.0, 0.0}, std::vector(4, 0x1p15)}) {
        const auto after = [&](DType used) {
          return stepped(*make({Parameter(Tensor(used, {}))}, {.accumulate = 2}), gradients).item<double>();
        };
        CHECK(after(dtype) == doctest::Approx(after(f32)).epsilon(0.02).scale(0));
      }
    }
  }
}

TEST_CASE("optimizers: clip_norm scales down gradients of any finite size") {
  const auto check = [](DType dtype, double gradient) {
    const SGD sgd({Parameter(Tensor(dtype, {4}))}, {.lr = 1024}, {.clip_norm = 1.0 / 1024});
    check_close(stepped(sgd, {gradient}), Tensor::full(dtype, {4}, -0.5), 1e-6);
  };
  check(f16, 6e4);
  for (const DType dtype : {bf16, f32, c64}) {
    check(dtype, 1e20);
    check(dtype, 3e38);
  }
  check(f64, 1e200);
}

TEST_CASE("optimizers: a parameter counts only the steps whose loss reaches it") {
  for (const Make& make : optimizers()) {
    for (const int64_t accumulate : {1, 2}) {
      const StepOptions options{.clip_norm = 5, .accumulate = accumulate};
      const Parameter a = three(), b = three(), alone = three();
      const auto both = make({a, b}, options), single = make({alone}, options);
      Program step_a = descent(*both, a), step_b = descent(*both, b), step_alone = descent(*single, alone);
      for (int run = 0; run < 4; ++run) step_a();
      check_close(b.value(), three().value(), 0);
      for (int run = 0; run < 4; ++run) step_b(), step_alone();
      check_close(a.value(), alone.value(), 1e-14);
      check_close(b.value(), alone.value(), 1e-14);
      CHECK(both->steps() == 8 / accumulate);
    }
  }
}

TEST_CASE("optimizers: an accumulated step takes in the parameters of all its runs") {
  const Parameter a = three(), b = three(), c = three();
  const SGD sgd({a, b, c}, {.lr = 0.5, .weight_decay = 1}, {.accumulate = 2});
  descent(sgd, a)();
  descent(sgd, b)();
  check_close(a.value(), Tensor(f64, {2}), 0);
  check_close(b.value(), Tensor(f64, {2}), 0);
  check_close(c.value(), three().value(), 0);
}

TEST_CASE("optimizers: a frozen use is skipped, a gradient of zeros is not, and some parameter must be reached") {
  const Parameter a = three(), b = three();
  const AdamW adam({{.parameters = {a}}, {.parameters = {b}}}, {.lr = 0.5, .weight_decay = 1});
  const Graph graph;
  const Value frozen = sum(graph.read(b.frozen()));
  compile({}, {}, {.updates = adam.minimize(sum(graph.read(a) * 0) + frozen)})();
  check_close(a.value(), Tensor::full(f64, {2}, 1.5), 0);
  check_close(b.value(), three().value(), 0);
  compile({}, {}, {.updates = adam.step({{}, zeros(graph, {2}, f64)})})();
  check_close(a.value(), b.value(), 0);

  check_mentions(error_of([&] { (void)adam.minimize(frozen); }), {"AdamW: the loss reaches none", "steps_test.cc"});
  check_mentions(error_of([&] { (void)adam.step(Values(2)); }), {"every gradient is undefined"});
  check_mentions(error_of([&] { LBFGS({a, b}).loss_and_gradients(frozen); }), {"LBFGS: the loss reaches none"});
}

TEST_CASE("optimizers: what a loop uses frozen, or only for an output that the loss ignores, is skipped") {
  const Parameter a = three(), frozen = three(), ignored = three();
  const auto step = [&](const Values& state, const Values&) {
    return ScanResult{{state[0] * a * frozen.frozen()}, {state[0] * ignored}};
  };
  const Value loss = sum(scan({ones(Graph(), {2}, f64)}, Values(), step, {.length = 2}).state[0]);
  const Values gradients = AdamW({a, frozen, ignored}).gradients(loss);
  CHECK(gradients[0].defined());
  CHECK(!gradients[1].defined());
  CHECK(!gradients[2].defined());
}

TEST_CASE("optimizers: Adam takes one kernel for each parameter") {
  const auto kernels = [](int count) {
    const Graph graph;
    Parameters weights;
    Values gradients;
    while (count-- > 0) {
      weights.emplace_back(Tensor(f32, {5}));
      gradients.push_back(graph.input("gradient", f32, {5}));
    }
    Program step = compile(gradients, {}, {.updates = Adam(weights).step(gradients), .backend = Backend::cpu});
    const PlanSummary plan = step.plan(std::vector(weights.size(), Tensor(f32, {5})));
    return std::ssize(plan.kernels) - count_kernels(plan, "slice");  // Slices are views.
  };
  CHECK(kernels(12) == kernels(2) + 10);
}
