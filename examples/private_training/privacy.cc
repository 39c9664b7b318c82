#include "privacy.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace {

/// Of one step, between data with and without one example: a binomial sum over how often that example is drawn.
double divergence(int order, double rate, double noise) {
  std::vector<double> log_terms;
  double log_ways = 0;
  for (int k = 0; k <= order; ++k) {
    const double log_chance = k * std::log(rate) + (k < order ? (order - k) * std::log1p(-rate) : 0);
    log_terms.push_back(log_ways + log_chance + k * (k - 1) / (2 * noise * noise));
    log_ways += std::log((order - k) / (k + 1.0));
  }
  const double largest = std::ranges::max(log_terms);
  double total = 0;
  for (const double log_term : log_terms) total += std::exp(log_term - largest);
  return (largest + std::log(total)) / (order - 1);
}

}  // namespace

double privacy_spent(int64_t steps, double rate, double noise, double delta) {
  double epsilon = std::numeric_limits<double>::infinity();
  for (int order = 2; order <= 256 && noise > 0; ++order) {
    epsilon =
        std::min(epsilon, static_cast<double>(steps) * divergence(order, rate, noise) - std::log(delta) / (order - 1));
  }
  return epsilon;
}
