// The optimizers against PyTorch. make_fixtures.py has the other half of each case.
#include <cmath>

#include "scratch.h"
#include "testing.h"

using namespace weft;
using namespace weft::optim;
using namespace weft::testing;
using Stop = LBFGSResult::Stop;

namespace {

const Tensor& from_pytorch(const std::string& name) {
  static const NamedTensors all = load_safetensors(fixture("nn/fixtures/optimizers.safetensors")).tensors;
  return all.at(name);
}

Tensor row(const Tensor& table, int64_t index) { return evaluate(select(Graph().constant(table), 0, index)); }

void check_steps(const std::string& name, const Optimizer& optimizer, int64_t runs_per_step = 1) {
  INFO(name);
  const Parameter &weight = optimizer.parameters()[0], &bias = optimizer.parameters()[1];
  weight.set(from_pytorch("weight"));
  bias.set(from_pytorch("bias"));
  const Graph graph;
  const Value x = graph.input("x", f64, {4, 3});
  const Value loss = mse_loss(tanh(linear(x, weight, bias)), sin(slice(x, 0, 2, {.axis = 1})));
  Program run = compile({x}, {}, {.updates = optimizer.minimize(loss)});
  Program joined = compile({}, {concat({flatten(graph.read(weight)), graph.read(bias)})});
  for (int64_t step = 0; step < 20; ++step) {
    for (int64_t k = 0; k < runs_per_step; ++k) run(row(from_pytorch("xs"), (step * runs_per_step + k) % 7));
    check_close(joined()[0], row(from_pytorch(name), step), 1e-12);
  }
  CHECK(optimizer.steps() == 20);
}

Parameters weight_and_bias() { return {Parameter(from_pytorch("weight")), Parameter(from_pytorch("bias"))}; }

struct Rosenbrock {
  Parameter x;
  LBFGS lbfgs{{x}, {.loss_tolerance = 0}};
  Program program = compile({}, lbfgs.loss_and_gradients(loss()));

  explicit Rosenbrock(int64_t size) : x(evaluate(remainder(arange(Graph(), size, f64), 2) * 2.2 - 1.2)) {}
  Value loss() const {
    const Value all = Graph().read(x), earlier = slice(all, 0, -1), later = slice(all, 1, all.dim(0));
    return sum(100 * square(later - square(earlier)) + square(1 - earlier));
  }
  LBFGSResult minimize(int64_t iterations) {
    return lbfgs.minimize([&] { return program(); }, iterations);
  }
};

/// Minimizes a function of one number, whose slope may be a lie.
LBFGSResult descend(const Parameter& x, const std::function<std::pair<double, double>(double)>& loss_and_slope) {
  const auto objective = [&] {
    const auto [loss, slope] = loss_and_slope(x.value().item<double>());
    return std::vector{Tensor::full(f64, {}, loss), Tensor::full(f64, {}, slope)};
  };
  return LBFGS({x}).minimize(objective, 100);
}

}  // namespace

TEST_CASE("optimizers: each follows PyTorch's for 20 steps") {
  const Parameters p = weight_and_bias();
  check_steps("sgd", SGD(p, {.lr = 0.1, .weight_decay = 0.1}));
  check_steps("momentum", SGD(p, {.lr = 0.1, .momentum = 0.9}));
  check_steps("nesterov", SGD(p, {.lr = 0.1, .momentum = 0.8, .weight_decay = 0.1, .nesterov = true}));
  check_steps("adam", Adam(p));
  check_steps("adam_tuned", Adam(p, {.lr = 0.05, .beta1 = 0.8, .beta2 = 0.9, .epsilon = 1e-2, .weight_decay = 0.1}));
  check_steps("adamw", AdamW(p));
  check_steps("rmsprop", RMSprop(p));
  check_steps("rmsprop_tuned",
              RMSprop(p, {.alpha = 0.9, .epsilon = 1e-2, .weight_decay = 0.1, .momentum = 0.5, .centered = true}));
}

TEST_CASE("optimizers: groups, clipping, accumulation and schedules follow PyTorch's") {
  const Parameters p = weight_and_bias();
  const std::vector<Group> groups{{.parameters = {p[0]}}, {.parameters = {p[1]}, .lr_factor = 0.5, .weight_decay = 0}};
  check_steps("groups", AdamW(groups, {.lr = 0.05, .weight_decay = 0.3}));
  check_steps("clipped", SGD(p, {.lr = 0.3}, {.clip_norm = 0.5}));
  check_steps("accumulated", Adam(p, {.lr = 0.05}, {.clip_norm = 0.5, .accumulate = 3}), 3);
  check_steps("step_decay", SGD(p, {.lr = 0.1}, {.schedule = step_decay(6, 0.5)}));
  check_steps("linear_decay", SGD(p, {.lr = 0.1}, {.schedule = linear_decay(12, 0.2)}));
  check_steps("warm_cosine", SGD(p, {.lr = 0.1}, {.schedule = warmup(4, cosine_decay(16))}));
}

TEST_CASE("optimizers: they take the caller's gradients, and a new rate without compiling again") {
  const Parameter weight(Tensor(f32, {2}));
  const SGD sgd({weight}, {.lr = 1});
  const Value gradient = Graph().input("gradient", f32, {2});
  Program step = compile({gradient}, {}, {.updates = sgd.step({gradient})});
  step(Tensor::from<float>({1, 2}));
  sgd.set_lr(0.5);
  step(Tensor::from<float>({4, -4}));
  check_close(weight.value(), Tensor::from<float>({-3, 0}), 0);
  check_mentions(error_of([&] { (void)sgd.step({sum(gradient)}); }), {"gradient 0 is f32[]", "optim_test.cc"});
  check_mentions(error_of([&] { (void)sgd.minimize(gradient); }), {"the loss must be one float, not f32[2]"});
}

TEST_CASE("optimizers: what cannot be trained is refused") {
  const Parameters p = weight_and_bias();
  check_mentions(error_of([] { Adam{Parameters()}; }), {"there are no parameters"});
  check_mentions(error_of([&] { Adam({p[0], p[0]}); }), {"listed twice"});
  check_mentions(error_of([&] { SGD({p[0].frozen()}); }), {"is frozen"});
  check_mentions(error_of([&] { SGD(p, {.lr = -1}); }), {"the learning rate", "-1"});
  check_mentions(error_of([&] { AdamW(p, {.beta2 = 1}); }), {"AdamW: the betas"});
  check_mentions(error_of([] { cosine_decay(0); }), {"must be positive"});
}

TEST_CASE("L-BFGS: it solves Rosenbrock's function in at most 1.5 times PyTorch's evaluations") {
  for (const int64_t size : {2, 20}) {
    Rosenbrock problem(size);
    const LBFGSResult result = problem.minimize(1000);
    CHECK(result.stop == Stop::small_gradient);
    check_close(problem.x.value(), Tensor::full(f64, {size}, 1), 1e-6);
    CHECK(2 * result.evaluations <= 3 * from_pytorch("rosenbrock/" + std::to_string(size)).item<int64_t>());
  }
}

TEST_CASE("L-BFGS: its history lasts from call to call and through a checkpoint, until it is reset") {
  const Scratch scratch;
  Rosenbrock whole(4), first(4), resumed(4), fresh(4);
  CHECK(whole.minimize(24).stop == Stop::iteration_limit);
  first.minimize(12);
  nn::Checkpoint{{"x", first.x}, {"lbfgs", first.lbfgs}}.save(scratch / "run");
  nn::Checkpoint{{"x", resumed.x}, {"lbfgs", resumed.lbfgs}}.load(scratch / "run");
  resumed.minimize(12);
  check_close(resumed.x.value(), whole.x.value(), 0);

  fresh.x.set(first.x.value());
  first.lbfgs.reset();
  CHECK(first.minimize(5).loss == fresh.minimize(5).loss);
}

TEST_CASE("L-BFGS: it says why it stopped, and keeps to where the loss is finite") {
  const Parameter x(Tensor::full(f64, {}, 0.5));
  CHECK(descend(x, [](double) { return std::pair{NAN, 1.0}; }).stop == Stop::not_finite);
  CHECK(descend(x, [](double v) { return std::pair{v, -1.0}; }).stop == Stop::no_descent);
  CHECK(x.value().item<double>() == 0.5);
  CHECK(descend(x, [](double v) { return std::pair{100 * v - std::log(v), 100 - 1 / v}; }).stop != Stop::not_finite);
  CHECK(x.value().item<double>() == doctest::Approx(0.01));
  CHECK(descend(x, [](double v) {
          return std::pair{1e13 + std::cosh(v - 1), std::sinh(v - 1)};
        }).stop == Stop::small_change);
  CHECK(to_string(Stop::small_change) == "the loss has stopped changing");
}

TEST_CASE("L-BFGS: an objective that throws leaves the parameters of the last step") {
  const Parameter x(Tensor::full(f64, {}, 3));
  const auto only_at_start = [](double v) {
    require(v == 3, "moved");
    return std::pair{v, 1.0};
  };
  CHECK(error_of([&] { descend(x, only_at_start); }) == "moved");
  CHECK(x.value().item<double>() == 3);
}
