// A physics-informed network for Burgers' equation, which it learns from the equation alone:
//
//   u_t + u u_x = (0.01 / pi) u_xx  for x in [-1, 1] and t in [0, 1],  u(0, x) = -sin(pi x),  u(t, -1) = u(t, 1) = 0.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numbers>

#include <weft/weft.h>

#include "common/command_line.h"

using namespace weft;
using std::numbers::pi;

namespace {

constexpr double viscosity = 0.01 / pi;
constexpr int64_t adam_points = 1024, lbfgs_points = 8192, candidates = 50000, grid_x = 256, grid_t = 100;

struct Options {
  int64_t seed = 0, adam_steps = 5000, rounds = 10, iterations = 500;
  std::string output = "burgers.svg";
};

/// The network's solution and what it leaves of the equation, at points of [x, t].
struct Model {
  nn::Sequential network;
  Value points = Graph().input("points", f32, {"count", 2}), u, residual;

  explicit Model(const Rng& rng) {
    for (const int64_t in : {2, 32, 32, 32}) {
      network.append(nn::Linear(in, 32, rng));
      network.append(tanh);
    }
    network.append(nn::Linear(32, 1, rng));
    const Values columns = split(points, {1, 1}, 1);
    const Value &x = columns[0], &t = columns[1];
    // Whatever the network gives, this meets the initial and the boundary conditions.
    u = -sin(pi * x) + t * (1 - x * x) * network(concat({x, t}, 1));
    const Values slopes = grad(u, {x, t});
    residual = slopes[1] + u * slopes[0] - viscosity * grad(slopes[0], x);
  }
};

Tensor uniform_points(int64_t count, const Rng& rng) {
  Tensor points = rng.uniform({count, 2});
  for (int64_t i = 0; i < count; ++i) points.data<float>()[2 * i] = 2 * points.data<float>()[2 * i] - 1;
  return points;
}

/// Picks points at even steps of their running weight, so that heavier ones are picked more often.
Tensor picked(const Tensor& points, const std::vector<double>& running_weight, int64_t count) {
  Tensor chosen(f32, {count, 2});
  for (int64_t k = 0; k < count; ++k) {
    const double mark = running_weight.back() * (static_cast<double>(k) + 0.5) / static_cast<double>(count);
    const int64_t row = std::ranges::lower_bound(running_weight, mark) - running_weight.begin();
    std::copy_n(&points.data<float>()[2 * row], 2, &chosen.data<float>()[2 * k]);
  }
  return chosen;
}

void train(const Model& model, const Options& options, const Rng& rng) {
  const Value loss = mean(square(model.residual));
  const optim::Adam adam(model.network.parameters(), {.lr = 3e-3});
  Program step = compile({model.points}, {loss}, {.updates = adam.minimize(loss)});
  nn::Progress progress("Adam", options.adam_steps, stdout);
  while (adam.steps() < options.adam_steps) progress.advance(step(uniform_points(adam_points, rng))[0].item<double>());

  const optim::LBFGS lbfgs(model.network.parameters(), {.history = 50});
  Program objective = compile({model.points}, lbfgs.loss_and_gradients(loss));
  // More points go where the equation holds worst, which is at the shock.
  const Value error = cast(abs(model.residual), f64);
  Program weigh = compile({model.points}, {cumsum(error / mean(error) + 1, 0)});
  for (int64_t round = 1; round <= options.rounds; ++round) {
    const Tensor offered = uniform_points(candidates, rng);
    const Tensor points = picked(offered, weigh(offered)[0].to_vector<double>(), lbfgs_points);
    lbfgs.reset();
    const optim::LBFGSResult result = lbfgs.minimize([&] { return objective(points); }, options.iterations);
    std::printf("L-BFGS %ld/%ld: loss %.2e after %ld evaluations; %s\n", round, options.rounds, result.loss,
                result.evaluations, to_string(result.stop).c_str());
    std::fflush(stdout);
  }
}

/// The exact solution: by the transform of Cole and Hopf, a weighted mean of the initial values around x.
double exact(double x, double t) {
  double total = 0, weights = 0;
  for (int k = -120; k <= 120; ++k) {
    const double z = k / 10.0, y = x - z * std::sqrt(4 * viscosity * t);
    const double weight = std::exp(-std::cos(pi * y) / (2 * pi * viscosity) - z * z);
    total -= weight * std::sin(pi * y);
    weights += weight;
  }
  return total / weights;
}

/// Draws the solution at a few times, and gives its relative error over the whole grid.
double score(const Model& model, const std::string& picture) {
  Program solve = compile({model.points}, {model.u});
  std::vector<nn::Curve> curves;
  double error = 0, size = 0;
  for (int row = 0; row < grid_t; ++row) {
    const double t = row / (grid_t - 1.0);
    std::vector<double> xs, points, truth;
    for (int i = 0; i < grid_x; ++i) {
      xs.push_back(2 * i / (grid_x - 1.0) - 1);
      points.insert(points.end(), {xs[i], t});
      truth.push_back(exact(xs[i], t));
    }
    const std::vector<double> u = solve(Tensor::from(points, {grid_x, 2}).to(f32))[0].to_vector<double>();
    for (int i = 0; i < grid_x; ++i) {
      error += std::pow(u[i] - truth[i], 2);
      size += std::pow(truth[i], 2);
    }
    if (row % 33 != 0 || row == 0) continue;
    const std::string time = "t = " + std::to_string(row / 33) + "/3";
    curves.insert(curves.end(), {{"network, " + time, u, xs}, {"exact, " + time, truth, xs, true}});
  }
  nn::save_plot(picture, curves, {.title = "Burgers' equation", .x_label = "x", .y_label = "u"});
  return std::sqrt(error / size);
}

void solve(const Options& options) {
  const Rng rng(options.seed);
  const Model model(rng);
  train(model, options, rng);
  const double error = score(model, options.output);
  std::printf("wrote %s\nrelative L2 error: %.1e\n", options.output.c_str(), error);
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  return example::run(argc, argv, "Solves Burgers' equation with a physics-informed network",
                      {{"--seed", &options.seed, "For the first weights and the points"},
                       {"--adam-steps", &options.adam_steps, "Steps of Adam, each on new points"},
                       {"--rounds", &options.rounds, "Rounds of L-BFGS, each on new points"},
                       {"--iterations", &options.iterations, "Of L-BFGS in a round"},
                       {"--output", &options.output, "The SVG file to draw the solution in"}},
                      [&] { solve(options); });
}
