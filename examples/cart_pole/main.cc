// Swings a pole up by model-predictive control. Each plan is improved by iterative LQR, which is one graph: a rollout,
// the Jacobians of all its steps, Riccati's recursion, and a line search whose trials run side by side.

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <numbers>

#include <weft/weft.h>

#include "common/command_line.h"

using namespace weft;

namespace {

constexpr int64_t horizon = 50;
constexpr double period = 0.04, effort_weight = 0.05, final_weight = 30, most_force = 15;

/// The cart's place, the pole's angle from upright, and their speeds.
template <class T>
using State = std::array<T, 4>;

/// One period later. The plant runs this on doubles, and the controller traces it.
template <class T>
State<T> advanced(State<T> x, const T& force, double pole) {
  using std::cos, std::sin;
  constexpr double cart = 1, length = 0.5, gravity = 9.81, half = period / 2;
  for (int part = 0; part < 2; ++part) {
    const T s = sin(x[1]), c = cos(x[1]), push = (force + pole * length * x[3] * x[3] * s) / (cart + pole);
    const T turn = (gravity * s - c * push) / (length * (4.0 / 3 - pole / (cart + pole) * c * c));
    x[2] += half * (push - pole * length / (cart + pole) * turn * c);
    x[3] += half * turn;
    x[0] += half * x[2];
    x[1] += half * x[3];
  }
  return x;
}

Value predicted(const Value& x, const Value& u) {
  State<TracedScalar> state;
  std::ranges::copy(scalars_of(x), state.begin());
  return vector_of(advanced(state, TracedScalar(u), 0.1));
}

/// Better forces, one for each step of the horizon.
Value improved(const Value& start, const Value& forces) {
  const Graph graph = start.graph();
  const Value weights = graph.constant(Tensor::from<double>({1, 3, 0.1, 0.1})), q = weights * eye(graph, 4, f64);
  const ScanResult path = scan(start, forces, [](const Values& x, const Values& u) {
    return ScanResult{{predicted(x[0], u[0])}, x};
  });
  const Value &states = path.outputs[0], &last = path.state[0];
  const Values slopes = vmap({states, forces}, [](const Value& x, const Value& u) {
    return jacobian(predicted(x, u), Values{x, u});
  });

  // The state is the slope and the curvature of the cost to go.
  const auto riccati = [&](const Values& ahead, const Values& knot) {
    const Value &x = knot[0], &u = knot[1], &a = knot[2], &b = knot[3], bent = matmul(ahead[1], b);
    const Value qu = effort_weight * u + sum(b * ahead[0]), quu = effort_weight + sum(b * bent), qux = matmul(bent, a);
    const Value shift = -qu / quu, gain = -qux / quu;
    return ScanResult{{weights * x + matmul(ahead[0], a) + shift * qux,
                       q + matmul(transpose(a), matmul(ahead[1], a)) + unsqueeze(qux, {1}) * gain},
                      {shift, gain}};
  };
  const Values law = scan({final_weight * weights * last, final_weight * q}, {states, forces, slopes[0], slopes[1]},
                          riccati, {.reverse = true})
                         .outputs;

  const Values trials = vmap(graph.constant(Tensor::from<double>({1, 0.5, 0.15, 0})), [&](const Value& reach) {
    const ScanResult trial = scan(start, {states, forces, law[0], law[1]}, [&](const Values& x, const Values& knot) {
      const Value u = clip(knot[1] + reach * knot[2] + sum(knot[3] * (x[0] - knot[0])), -most_force, most_force);
      return ScanResult{{predicted(x[0], u)}, {u, sum(weights * square(x[0])) + effort_weight * square(u)}};
    });
    return Values{trial.outputs[0], sum(trial.outputs[1]) + final_weight * sum(weights * square(trial.state[0]))};
  });
  return gather(trials[0], argmin(trials[1], 0));
}

void control(int64_t steps, double pole, const std::string& plot) {
  require(pole > 0, "the pole needs a mass");
  const Graph graph;
  const Value x = graph.input("x", f64, {4}), u = graph.input("u", f64, {horizon});
  Program improve = compile({x, u}, {improved(x, u)}, {.threads = 1});

  State<double> state{0, std::numbers::pi, 0, 0};
  std::array<double, horizon> forces{}, better{};
  std::vector<nn::Curve> curves{{"cart, m", {}}, {"angle, rad", {}}, {"force, 10 N", {}}};
  int64_t calls = 0;
  const auto start = std::chrono::steady_clock::now();
  for (int64_t step = 0; step < steps; ++step) {
    for (int iteration = 0; iteration < (step == 0 ? 100 : 5); ++iteration, ++calls) {
      improve.call({state, forces}, {better});
      forces = better;
    }
    const std::array shown{state[0], state[1], forces[0] / 10};
    for (size_t k = 0; k < shown.size(); ++k) {
      curves[k].x.push_back(static_cast<double>(step) * period);
      curves[k].y.push_back(shown[k]);
    }
    state = advanced(state, forces[0], pole);
    std::shift_left(forces.begin(), forces.end(), 1);
  }
  const double microseconds =
      std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
  std::printf("after %.1f s: cart %.4f m, angle %.4f rad\n", static_cast<double>(steps) * period, state[0], state[1]);
  std::printf("an iteration takes %.0f us\n", microseconds / static_cast<double>(std::max<int64_t>(calls, 1)));
  nn::save_plot(plot, curves, {.title = "Swinging up", .x_label = "time, s", .y_label = ""});
  std::printf("wrote %s\n", plot.c_str());
}

}  // namespace

int main(int argc, char** argv) {
  int64_t steps = 150;
  double pole = 0.12;
  std::string plot = "cart_pole.svg";
  return example::run(argc, argv, "Swings up a pole on a cart by model-predictive control",
                      {{"--steps", &steps, "Periods to simulate"},
                       {"--pole", &pole, "The pole's true mass; the controller takes it for 0.1"},
                       {"--plot", &plot, "The SVG file to write"}},
                      [&] { control(steps, pole, plot); });
}
