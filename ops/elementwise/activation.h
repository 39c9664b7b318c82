#pragma once

#include <limits>

#include "weft/ops/operand.h"

namespace weft {

/// max(x, 0). Its gradient at 0 is 0, and NaN passes through.
Value relu(const Located& x);
/// x where it is positive, and `negative_slope * x` elsewhere.
Value leaky_relu(const Located& x, double negative_slope = 0.01);
/// x where it is positive, and `alpha * expm1(x)` elsewhere.
Value elu(const Located& x, double alpha = 1);
/// 1 / (1 + exp(-x)).
Value sigmoid(const Located& x);
/// log(sigmoid(x)), without overflow.
Value log_sigmoid(const Located& x);
/// log(1 + exp(x)), without overflow.
Value softplus(const Located& x);
/// x * sigmoid(x).
Value silu(const Located& x);

struct GeluOptions {
  bool approximate = false;  ///< Use the formula with tanh in place of erf.
};
/// x times the standard normal distribution function at x.
Value gelu(const Located& x, GeluOptions options = {});

/// x, raised to `min` and then lowered to `max`, so `max` wins if they cross. A bound of NaN gives NaN. The gradient
/// passes on the closed interval.
Value clip(const Located& x, const Scalar& min, const Scalar& max = std::numeric_limits<double>::infinity());

namespace detail {
Value clip_between(const Located& x, const Operand& min, const Operand& max);
}

/// The same between bounds that broadcast, of which one or both are no plain numbers.
template <class Min, class Max>
requires(!std::convertible_to<Min, Scalar> || !std::convertible_to<Max, Scalar>) Value
    clip(const Located& x, const Min& min, const Max& max) {
  return detail::clip_between(x, min, max);
}

}  // namespace weft
