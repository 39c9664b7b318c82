// The logarithms of densities and of probabilities. Operands are floats and broadcast; counts are floats too. Outside
// its support, each is -inf. They compute in float64, and stay right far into the tails.
#pragma once

#include "weft/ops/operand.h"

namespace weft::log_density {

/// Of real numbers. `scale` is the standard deviation of `normal`, and that of the logarithm for `log_normal`.
Value normal(const Operand& x, const Operand& location = 0, const Operand& scale = 1);
Value log_normal(const Operand& x, const Operand& location = 0, const Operand& scale = 1);
Value laplace(const Operand& x, const Operand& location = 0, const Operand& scale = 1);
Value cauchy(const Operand& x, const Operand& location = 0, const Operand& scale = 1);
Value student_t(const Operand& x, const Operand& degrees, const Operand& location = 0, const Operand& scale = 1);
/// Of positive numbers, with the mean `1 / rate` and `shape / rate`.
Value exponential(const Operand& x, const Operand& rate = 1);
Value gamma(const Operand& x, const Operand& shape, const Operand& rate = 1);
/// Of numbers in [0, 1], with the mean `a / (a + b)`.
Value beta(const Operand& x, const Operand& a, const Operand& b);

/// Of the successes in one trial, or in several, each with the probability `sigmoid(logit)`.
Value bernoulli(const Operand& count, const Operand& logit);
Value binomial(const Operand& count, const Operand& trials, const Operand& logit);
/// Of counts whose variance is `mean`, and `mean + mean * mean / dispersion`.
Value poisson(const Operand& count, const Operand& mean);
Value negative_binomial(const Operand& count, const Operand& mean, const Operand& dispersion);

/// Of the shares along the last axis, which add up to 1.
Value dirichlet(const Operand& x, const Operand& concentrations);
/// Of the vectors along the last axis. `factor` is the `cholesky` of the covariance.
Value multivariate_normal(const Operand& x, const Operand& mean, const Operand& factor);

}  // namespace weft::log_density
