// Special functions of floats. They are built from arithmetic, so they fuse and export like it. From `erfc` to
// `polygamma`, they compute in float64.
#pragma once

#include "weft/ops/operand.h"

namespace weft {

/// The inverses of cosh, from 1 on, and of tanh.
Value acosh(const Located& x);
Value atanh(const Located& x);
/// 1 - erf(x), which keeps its digits for large x.
Value erfc(const Located& x);
/// The inverse of erf, on [-1, 1].
Value erfinv(const Located& x);
/// The logarithm of the standard normal distribution function, which is right in both tails.
Value log_ndtr(const Located& x);
/// The logarithm of the gamma function's magnitude, and its derivative.
Value lgamma(const Located& x);
Value digamma(const Located& x);
/// The nth derivative of `digamma`, for n from 0 to 100.
Value polygamma(int64_t n, const Located& x);
/// sqrt(x * x + y * y), without overflow. Its gradient at the origin is 0.
Value hypot(const Operand& x, const Operand& y);
/// x * log(y), and 0 where x is 0 and y is not NaN.
Value xlogy(const Operand& x, const Operand& y);

}  // namespace weft
