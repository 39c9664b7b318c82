// Times a neural ODE's gradient, a tall Jacobian and the transforms. ode_jax.py has the same ODE in JAX.
#include <cstdio>

#include "timing.h"

using namespace weft;
using namespace weft::bench;

namespace {

Program ode_gradient(bool recompute) {
  Parameters p;
  for (const Sizes& sizes : {Sizes{64, 4}, {64}, {64, 64}, {64}, {4, 64}, {4}}) p.emplace_back(waves(sizes, 0.125));
  const auto f = [&](const Value& y) {
    return linear(tanh(linear(tanh(linear(y, p[0], p[1])), p[2], p[3])), p[4], p[5]);
  };
  const auto rk4 = [&](const Values& state, const Values& /*inputs*/) {
    const double h = 0.01;
    const Value &y = state[0], k1 = f(y), k2 = f(y + h / 2 * k1), k3 = f(y + h / 2 * k2), k4 = f(y + h * k3);
    return ScanResult{{y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)}};
  };
  const Value start = Graph().input("start", f32, {256, 4});
  const Value loss = mean(square(scan(start, {}, rk4, {.length = 500, .recompute = recompute}).state[0]));
  Values outputs = grad(loss, p);
  outputs.push_back(norm(outputs[2]));
  return compile({start}, outputs);
}

void time_ode(bool recompute) {
  const std::vector<Tensor> start{waves({256, 4}, 1)};
  double norm = 0;
  const double first = seconds_of([&] { norm = ode_gradient(recompute)(start).back().item<double>(); });
  Program program = ode_gradient(recompute);
  std::printf("ode%s: first gradient %.0f ms, later ones %.0f ms, arena %.1f MB, norm %.5g\n",
              recompute ? ", recomputing" : "", 1e3 * first, 1e3 * best_seconds(program, start, 8),
              1e-6 * static_cast<double>(program.plan(start).arena_bytes), norm);
}

void time_jacobian() {
  const std::vector<Tensor> point{waves({8}, 1, f64), waves({10'000}, 1, f64), waves({10'000}, 2, f64)};
  const Graph g;
  const Values inputs{g.input("parameters", f64, {8}), g.input("x", f64, {"n"}), g.input("y", f64, {"n"})};
  const Values p = split(inputs[0], Shape(8, 1));
  const Value &x = inputs[1], residuals = p[0] * exp(-p[1] * x) + p[2] * exp(-p[3] * x) + p[4] * sin(p[5] * x + p[6]) +
                                          p[7] - inputs[2];
  const double first = seconds_of([&] { compile(inputs, {jacobian(residuals, inputs[0])})(point); });
  Program function = compile(inputs, {residuals}), derivative = compile(inputs, {jacobian(residuals, inputs[0])});
  const double once = best_seconds(function, point, 500), all = best_seconds(derivative, point, 500);
  std::printf("jacobian: first %.1f ms, later ones %.0f us, which is %.1f evaluations of the residuals\n", 1e3 * first,
              1e6 * all, all / once);
}

}  // namespace

int main() {
  try {
    time_ode(false);
    time_ode(true);
    time_jacobian();
    time_transforms();
    time_lengths();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weft-loop-bench: %s\n", error.what());
    return 1;
  }
}
