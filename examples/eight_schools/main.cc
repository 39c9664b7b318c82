// Bayesian inference by Hamiltonian Monte Carlo on a hierarchical model: how much coaching raised test scores at eight
// schools. The data are from Rubin, "Estimation in parallel randomized experiments" (1981). All chains run under one
// `vmap`, and the whole run is one `scan`.
#include <cstdio>

#include <weft/weft.h>

#include "common/command_line.h"

using namespace weft;

namespace {

constexpr int64_t schools = 8, leaps = 12;

/// The unknowns are the mean effect, the logarithm of the spread around it, and each school's deviation in spreads.
Value effects(const Value& q) { return q[0] + exp(q[1]) * q[range(2)]; }

Value log_posterior(const Value& q) {
  const Tensor measured = Tensor::from<double>({28, 8, -3, 7, -1, 1, 18, 12});
  const Tensor errors = Tensor::from<double>({15, 10, 16, 11, 9, 11, 10, 18});
  // The last term of the prior is the Jacobian of the logarithm.
  const Value prior = log_density::normal(q[0], 0, 5) + log_density::cauchy(exp(q[1]), 0, 5) + q[1];
  return prior + sum(log_density::normal(q[range(2)]) + log_density::normal(measured, effects(q), errors));
}

/// One chain's next point, and the probability with which it took the proposal.
Values transition(const Value& start, const Value& step, const Rng& rng) {
  const auto energy = [](const Value& q, const Value& p) { return 0.5 * sum(square(p)) - log_posterior(q); };
  const Value momentum = random_normal(start.graph(), rng, start.shape(), f64);
  // A fixed length could fall in step with an orbit.
  const Value h = step * (0.5 + random_uniform(start.graph(), rng, {}, f64));
  const auto leap = [&](const Values& state, const Values&) {
    const Value middle = state[0] + h / 2 * state[1], p = state[1] + h * grad(log_posterior(middle), middle);
    return ScanResult{{middle + h / 2 * p, p}};
  };
  const Values end = scan({start, momentum}, {}, leap, {.length = leaps}).state;
  const Value gain = energy(start, momentum) - energy(end[0], end[1]),
              chance = where(isnan(gain), 0, exp(minimum(gain, 0)));
  return {where(random_uniform(start.graph(), rng, {}, f64) < chance, end[0], start), chance};
}

void infer(int64_t chains, int64_t draws, int64_t seed) {
  require(chains > 1 && draws > 1, "it needs two chains and two draws, or more");
  const Graph graph;
  const Rng rng(seed);
  // In the first half, the step size moves until four proposals in five are taken.
  const auto advance = [&](const Values& state, const Values& number) {
    const Values next = vmap(state[0], [&](const Value& q) { return transition(q, state[1], rng); });
    const Value taken = mean(next[1]);
    return ScanResult{{next[0], where(number[0] < draws, state[1] * exp(0.1 * (taken - 0.8)), state[1])},
                      {next[0], taken}};
  };
  const Value start = graph.constant(rng.normal({chains, 2 + schools}, 0, 1, f64));
  const Values run = scan({start, full(graph, {}, 0.1, f64)}, arange(graph, 2 * draws), advance).outputs;
  const auto reported = [](const Value& q) { return concat({stack({q[0], exp(q[1])}), effects(q)}); };
  const Value samples = reshape(vmap(flatten(run[0][range(draws)], 0, 1), reported)[0], {draws, chains, 2 + schools});
  // Gelman and Rubin's ratio is near 1 if the chains agree.
  const Value within = mean(var(samples, 0), 0), between = var(mean(samples, 0), 0);
  const Value table = stack({mean(samples, {0, 1}), sqrt(var(samples, {0, 1})),
                             sqrt(1 - 1.0 / static_cast<double>(draws) + between / within)},
                            1);
  const std::vector<Tensor> results = compile({}, {table, mean(run[1][range(draws)])})();
  std::printf("%-10s %7s %7s %7s\n", "", "mean", "sd", "R-hat");
  for (int64_t k = 0; k < 2 + schools; ++k) {
    const std::vector<double> row = results[0][k].to_vector<double>();
    const std::string name = k == 0 ? "effect" : k == 1 ? "spread" : "school " + std::to_string(k - 1);
    std::printf("%-10s %7.2f %7.2f %7.3f\n", name.c_str(), row[0], row[1], row[2]);
  }
  std::printf("%.0f%% of the proposals were taken\n", 100 * results[1].item<double>());
}

}  // namespace

int main(int argc, char** argv) {
  int64_t chains = 64, draws = 1000, seed = 0;
  return example::run(argc, argv, "Samples the posterior of a hierarchical model by Hamiltonian Monte Carlo",
                      {{"--chains", &chains, "Chains that run side by side"},
                       {"--draws", &draws, "Of each chain, after as many to warm up"},
                       {"--seed", &seed, "Of the draws"}},
                      [&] { infer(chains, draws, seed); });
}
