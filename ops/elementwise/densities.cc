#include <cmath>
#include <numbers>

#include "weft/ops/builtin.h"

namespace weft::log_density {
namespace {

using V = const Value&;
using O = const Operand&;
using std::numbers::pi;

template <class Formula, class... More>
Value computed(const Formula& formula, O x, const More&... more) {
  const Values given = detail::operand_values({x, more...});
  for (V operand : given) {
    require(is_float(operand.dtype()) && operand.dtype() == given[0].dtype(),
            "log_density: it takes floats of one dtype, not {} and {}{}", given[0].type(), operand.type(),
            detail::at_line(x.where()));
  }
  const CallerScope caller(given[0].graph(), x.where());
  return [&]<size_t... k>(std::index_sequence<k...>) { return cast(formula(cast(given[k], f64)...), given[0].dtype()); }
  (std::make_index_sequence<1 + sizeof...(More)>());
}

Value unless(V is_outside, V y) { return where(is_outside, -INFINITY, y); }
/// count * y, which is 0 for a count of 0 whatever y is.
Value times(V count, V y) { return count * where(count == 0 && abs(y) == INFINITY, 0, y); }

/// lgamma(x + a) - lgamma(x). For large x, the leading terms of Stirling's series cancel on paper.
Value log_rising(V x, O a) {
  const auto rest = [](V z) { return (1. / 12 - (1. / 360 - (1. / 1260 - 1. / 1680 / z / z) / z / z) / z / z) / z; };
  return where(x < 20, lgamma(x + a) - lgamma(x),
               (x - 0.5) * log1p(a / x) + a * (log(x + a) - 1) + rest(x + a) - rest(x));
}

Value log_beta(V a, V b) { return lgamma(where(a < b, a, b)) - log_rising(where(a < b, b, a), where(a < b, a, b)); }

/// log(1 + z * z), without overflow.
Value log1p_square(V z) { return where(abs(z) > 1, 2 * log(abs(z)) + log1p(square(1 / z)), log1p(square(z))); }

Value of_normal(V x, V location, V scale) {
  return -0.5 * square((x - location) / scale) - log(scale) - std::log(2 * pi) / 2;
}

Value of_binomial(V k, V n, V logit) {
  const Value ways = where(k == 0 || k == n, 0, -log1p(n) - log_beta(k + 1, n - k + 1));
  return unless(k < 0 || k > n, ways + times(k, log_sigmoid(logit)) + times(n - k, log_sigmoid(-logit)));
}

}  // namespace

Value normal(O x, O location, O scale) { return computed(of_normal, x, location, scale); }

Value log_normal(O x, O location, O scale) {
  return computed([](V y, V m, V s) { return unless(y <= 0, of_normal(log(y), m, s) - log(y)); }, x, location, scale);
}

Value laplace(O x, O location, O scale) {
  return computed([](V y, V m, V s) { return -abs(y - m) / s - log(2 * s); }, x, location, scale);
}

Value cauchy(O x, O location, O scale) {
  return computed([](V y, V m, V s) { return -log1p_square((y - m) / s) - log(pi * s); }, x, location, scale);
}

Value student_t(O x, O degrees, O location, O scale) {
  const auto formula = [](V y, V n, V m, V s) {
    return log_rising(n / 2, 0.5) - log(sqrt(pi * n) * s) - (n + 1) / 2 * log1p_square((y - m) / s / sqrt(n));
  };
  return computed(formula, x, degrees, location, scale);
}

Value exponential(O x, O rate) {
  return computed([](V y, V r) { return unless(y < 0, log(r) - r * y); }, x, rate);
}

Value gamma(O x, O shape, O rate) {
  const auto formula = [](V y, V k, V r) {
    return unless(y < 0 || y == INFINITY, xlogy(k - 1, y) + k * log(r) - r * y - lgamma(k));
  };
  return computed(formula, x, shape, rate);
}

Value beta(O x, O a, O b) {
  const auto formula = [](V y, V p, V q) {
    return unless(y < 0 || y > 1, xlogy(p - 1, y) + times(q - 1, log1p(-y)) - log_beta(p, q));
  };
  return computed(formula, x, a, b);
}

Value bernoulli(O count, O logit) {
  return computed(
      [](V k, V l) { return unless(k < 0 || k > 1, times(k, log_sigmoid(l)) + times(1 - k, log_sigmoid(-l))); }, count,
      logit);
}

Value binomial(O count, O trials, O logit) { return computed(of_binomial, count, trials, logit); }

Value poisson(O count, O mean) {
  return computed([](V k, V m) { return unless(k < 0, xlogy(k, m) - m - lgamma(k + 1)); }, count, mean);
}

Value negative_binomial(O count, O mean, O dispersion) {
  const auto formula = [](V k, V m, V r) {
    return unless(
        k < 0, -log(r + k) - log_beta(r, k + 1) - r * log1p(m / r) - times(k, where(m == 0, INFINITY, log1p(r / m))));
  };
  return computed(formula, count, mean, dispersion);
}

Value dirichlet(O x, O concentrations) {
  const auto formula = [](V y, V a) {
    return unless(any(y < 0, -1), sum(xlogy(a - 1, y) - lgamma(a), -1) + lgamma(sum(a * ones_like(y), -1)));
  };
  return computed(formula, x, concentrations);
}

Value multivariate_normal(O x, O mean, O factor) {
  const auto formula = [](V y, V m, V l) {
    const Value z = select(triangular_solve(l, unsqueeze(y - m, -1)), -1, 0);
    return sum(-0.5 * square(z) - log(diagonal(l)) - std::log(2 * pi) / 2, -1);
  };
  return computed(formula, x, mean, factor);
}

}  // namespace weft::log_density
