// Fits the four rates of Lotka and Volterra's equations to noisy counts of prey and predators, through an adaptive
// solver.
#include <cstdio>

#include <weft/weft.h>

#include "common/command_line.h"

using namespace weft;

namespace {

constexpr int64_t observation_count = 40;
constexpr std::array rate_names{"growth", "predation", "death", "conversion"};

/// The prey and the predators at each time.
Value populations(const Value& rates, const Value& times) {
  const Values r = split(rates, Shape(4, 1));
  const auto change = [&](const Value& /*time*/, const Value& y) {
    const Value prey = slice(y, 0, 1), predators = slice(y, 1, 2);
    return concat({prey * (r[0] - r[1] * predators), predators * (r[3] * prey - r[2])});
  };
  return solve_ode(change, ones(rates.graph(), {2}, f64), times);
}

void fit(double noise, int64_t steps) {
  require(noise >= 0, "the noise may not be negative");
  const Graph graph;
  const Tensor truth = Tensor::from<double>({1.5, 1, 3, 1});
  const Value times = linspace(graph, 0, 8, observation_count, f64);
  const Tensor observed =
      evaluate(log(populations(graph.constant(truth), times)) + Rng(0).normal({observation_count, 2}, 0, noise, f64));

  // The rates are positive, so their logarithms are fitted. Each step is one of Gauss and Newton, with some damping.
  const Parameter logarithms(evaluate(log(graph.constant(Tensor::from<double>({1.2, 0.7, 2.6, 1.3})))));
  const Value p = graph.read(logarithms), residuals = flatten(log(populations(exp(p), times)) - observed);
  const Value slopes = jacobian(residuals, p), misfit = mean(square(residuals));
  const Value curvature = matmul(transpose(slopes), slopes) + 100 * misfit * eye(graph, 4, f64);
  Program step =
      compile({}, {sqrt(misfit)}, {.updates = assign(logarithms, p - solve(curvature, matmul(residuals, slopes)))});
  for (int64_t done = 0; done < steps; ++done) {
    const double error = step()[0].item<double>();
    if (done % 5 == 0) std::printf("step %ld: root mean square error %.4f\n", done, error);
  }

  const Tensor rates = evaluate(exp(p));
  for (int64_t k = 0; k < 4; ++k) {
    std::printf("%s: %.4f, truly %g\n", rate_names[k], rates.at(k).as<double>(), truth.at(k).as<double>());
  }
}

}  // namespace

int main(int argc, char** argv) {
  double noise = 0.05;
  int64_t steps = 25;
  return example::run(
      argc, argv, "Fits the rates of Lotka and Volterra's equations to observations",
      {{"--noise", &noise, "The relative error of an observation"}, {"--steps", &steps, "Steps of the fit"}},
      [&] { fit(noise, steps); });
}
