// Times vmap, sparse Jacobians and while loops. tools/peers/transforms.py has the same work in PyTorch and CasADi.
#include <cstdio>

#include "timing.h"
#include "workloads.h"

namespace weft::bench {
namespace {

using V = const Value&;

/// One RK4 step of a cart with a pole. The last axis holds the state, and the force has the axes before it.
Value cart_pole_step(V state, V force) {
  const auto rates = [&](V s) {
    const Value speed = select(s, -1, 1), angle = select(s, -1, 2), spin = select(s, -1, 3);
    const Value push = (force + 0.05 * square(spin) * sin(angle)) / 1.1;
    const Value torque = (9.8 * sin(angle) - cos(angle) * push) / (0.5 * (4. / 3 - 0.1 * square(cos(angle)) / 1.1));
    return stack({speed, push - 0.05 * torque * cos(angle) / 1.1, spin, torque}, -1);
  };
  const double h = 0.02;
  const Value k1 = rates(state), k2 = rates(state + h / 2 * k1), k3 = rates(state + h / 2 * k2);
  return state + h / 6 * (k1 + 2 * k2 + 2 * k3 + rates(state + h * k3));
}

void time_knots() {
  const std::vector<Tensor> point{waves({50, 4}, 1, f64), waves({50}, 1, f64)};
  const Graph graph;
  const Values inputs{graph.input("states", f64, {50, 4}), graph.input("forces", f64, {50})};
  Program mapped = compile(inputs, vmap(inputs, [](V state, V force) {
                             return jacobian(cart_pole_step(state, force), {state, force});
                           }));

  // By hand, one pass for each of a knot's outputs serves all knots.
  const Value next = cart_pole_step(inputs[0], inputs[1]);
  std::array<Values, 2> rows;
  for (int64_t k = 0; k < 4; ++k) {
    const Values gradients = grad(select(next, 1, k), inputs);
    for (size_t i = 0; i < 2; ++i) rows[i].push_back(gradients[i]);
  }
  Program by_hand = compile(inputs, {stack(rows[0], 1), stack(rows[1], 1)});
  const double automatic = best_seconds(mapped, point, 2000), manual = best_seconds(by_hand, point, 2000);
  std::printf("cart-pole: %.1f us by vmap, %.1f us by hand\n", 1e6 * automatic, 1e6 * manual);
}

void time_clipped_gradients(const std::string& name) {
  const Workload workload = make_workload(name, f32);
  const auto clipped = [&](V x, V y) {
    Values gradients =
        grad(workload.loss(workload.parameters, unsqueeze(x, {0}), unsqueeze(y, {0})), workload.parameters);
    Value squares = zeros(x.graph(), {});
    for (V gradient : gradients) squares += sum(square(gradient));
    for (Value& gradient : gradients) gradient *= 1 / maximum(sqrt(squares), 1);
    return gradients;
  };
  const Graph graph;
  const Values inputs{graph.input("x", f32, workload.batch[0].type().shape),
                      graph.input("y", i64, workload.batch[1].type().shape)};
  Values outputs = vmap(inputs, clipped);
  for (Value& output : outputs) output = sum(output, 0);
  outputs.push_back(norm(outputs[0]));
  Program program = compile(inputs, outputs);
  std::printf("clipped %s: %.2f ms, norm %.5g\n", name.c_str(), 1e3 * best_seconds(program, workload.batch, 20),
              program(workload.batch).back().item<double>());
}

void time_bratu(int64_t side) {
  const std::vector<Tensor> point{waves({side, side}, 1, f64)};
  const Value u = Graph().input("u", f64, {side, side}), padded = pad(u, {1, 1}, {1, 1});
  const auto part = [&](int64_t row, int64_t column) {
    return slice(padded, {.axes = {0, 1}, .starts = {row, column}, .ends = {row + side, column + side}});
  };
  const Value residual = part(0, 1) + part(2, 1) + part(1, 0) + part(1, 2) - 4 * u + 0.01 * exp(u);
  SparseDerivative sparse;
  const double finding = seconds_of([&] { sparse = sparse_jacobian(residual, u); });
  Program program = compile({u}, {sparse.values});
  std::printf("bratu %ld: %ld colours, pattern in %.1f ms, values in %.1f us, arena %.2f MB\n", side, sparse.colours,
              1e3 * finding, 1e6 * best_seconds(program, point, 200),
              1e-6 * static_cast<double>(program.plan(point).arena_bytes));
}

void time_while_loop(int64_t max_steps) {
  const std::vector<Tensor> point{waves({100}, 1)};
  const Value x = Graph().input("x", f32, {100});
  const Value y = while_loop(
      {x, zeros(x.graph(), {}, i64)}, [](V, V n) { return n < 200; },
      [](V z, V n) {
        return Values{sin(z), n + 1};
      },
      {max_steps})[0];
  const double first = seconds_of([&] { compile({x}, {grad(y, x)})(point); });
  Program program = compile({x}, {grad(y, x)});
  std::printf("200 of %ld steps: first gradient %.0f us, later ones %.1f us\n", max_steps, 1e6 * first,
              1e6 * best_seconds(program, point, 500));
}

}  // namespace

void time_transforms() {
  time_knots();
  for (const char* name : {"mlp", "cnn"}) time_clipped_gradients(name);
  for (const int64_t side : {48, 152}) time_bratu(side);
  for (const int64_t max_steps : {300, 1'000'000}) time_while_loop(max_steps);
}

}  // namespace weft::bench
