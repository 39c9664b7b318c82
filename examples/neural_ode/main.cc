// Learns the dynamics of a damped pendulum from short stretches of its motion, by differentiating through RK4.
#include <algorithm>
#include <cmath>
#include <iostream>

#include <weft/weft.h>

#include "common/command_line.h"

using namespace weft;

namespace {

constexpr double time_step = 0.1, widest_angle = 2.5;
constexpr int64_t batch = 64, trained_steps = 10, drawn_steps = 150;

/// Takes rows of an angle and an angular velocity, and gives their rates of change.
using Dynamics = std::function<Value(const Value&)>;

Value pendulum(const Value& state) {
  const Value angle = select(state, 1, 0), velocity = select(state, 1, 1);
  return stack({velocity, -sin(angle) - 0.25 * velocity}, 1);
}

/// The state after each of the time steps.
Value integrate(const Dynamics& f, const Value& start, const Value& time_steps) {
  const auto rk4 = [&](const Values& state, const Values& inputs) {
    const Value &y = state[0], &h = inputs[0];
    const Value k1 = f(y), k2 = f(y + h / 2 * k1), k3 = f(y + h / 2 * k2), k4 = f(y + h * k3);
    const Value next = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4);
    return ScanResult{.state = {next}, .outputs = {next}};
  };
  return scan(start, time_steps, rk4).outputs[0];
}

/// Draws the angle over time.
void draw(const Tensor& truth, const Tensor& learned) {
  constexpr int64_t rows = 21, columns = drawn_steps / 2;
  std::vector<std::string> chart(rows, std::string(columns, ' '));
  chart[rows / 2].assign(columns, '-');
  for (int64_t column = 0; column < columns; ++column) {
    for (const auto& [path, mark] : {std::pair(&truth, 'o'), std::pair(&learned, '+')}) {
      const double height = path->at(2 * column).as<double>() / widest_angle;
      if (!(std::abs(height) <= 1)) continue;
      char& cell = chart[std::lround((1 - height) * (rows - 1) / 2)][column];
      cell = cell == 'o' ? '#' : mark;
    }
  }
  std::cout << "the angle over " << drawn_steps * time_step << " s:  o true  + learned  # both\n";
  for (const std::string& row : chart) std::cout << '|' << row << '\n';
}

void learn(const std::string& backend, int64_t iterations) {
  const Rng rng(0);
  const nn::Linear first(2, 32, rng), second(32, 32, rng), last(32, 2, rng);
  const Dynamics network = [&](const Value& state) { return last(tanh(second(tanh(first(state))))); };

  // The batch and the horizon are named sizes, so one graph serves for training and for the long path.
  const Graph g;
  const Value start = g.input("start", f32, {"batch", 2}), time_steps = g.input("time_steps", f32, {"steps"});
  const Value truth = integrate(pendulum, start, time_steps), learned = integrate(network, start, time_steps);
  const Value loss = mse_loss(learned, truth);

  optim::Adam adam(parameters(first, second, last), {.lr = 0.01});
  Program train = compile({start, time_steps}, {loss}, {.updates = adam.minimize(loss), .backend = backend});
  const Tensor short_horizon = Tensor::full(f32, {trained_steps}, time_step);
  for (int64_t done = 0; done < iterations; ++done) {
    adam.set_lr(0.01 * (1 - static_cast<double>(done) / static_cast<double>(iterations)));
    const float value = train(rng.uniform({batch, 2}, -widest_angle, widest_angle), short_horizon)[0].item<float>();
    if (done % 250 == 0) std::cout << "step " << done << ": loss " << value << '\n';
  }

  const Value true_angle = select(truth, -1, 0), learned_angle = select(learned, -1, 0);
  Program predict = compile({start, time_steps}, {true_angle, learned_angle, max(abs(learned_angle - true_angle))},
                            {.backend = backend});
  const std::vector<Tensor> paths =
      predict(Tensor::from<float>({2.2F, 0}, {1, 2}), Tensor::full(f32, {drawn_steps}, time_step));
  draw(paths[0], paths[1]);
  std::cout << "largest error of the angle: " << paths[2].item<float>() << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  std::string backend = Backend::automatic;
  int64_t steps = 1500;
  return example::run(argc, argv, "Learns a damped pendulum's dynamics through RK4",
                      {{"--backend", &backend, "The backend to run on; see `weft devices`"},
                       {"--steps", &steps, "Steps of the optimizer"}},
                      [&] { learn(backend, steps); });
}
