#pragma once

#include <numbers>

namespace weft::detail {

/// The standard normal density at 0.
inline constexpr double normal_peak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;

/// From here on it is 0 even in float64. Rules limit x to that, as its powers would overflow and meet the 0.
inline constexpr double normal_reach = 40;
/// (1 + tanh(u)) / 2 is sigmoid(2u), so the approximate gelu is x * sigmoid(gelu_linear * x + gelu_cubic * x^3).
inline constexpr double gelu_linear = 4 * normal_peak, gelu_cubic = 0.044715 * gelu_linear;

}  // namespace weft::detail
