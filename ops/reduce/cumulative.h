#pragma once

#include "weft/ops/operand.h"

namespace weft {

/// The running sum along an axis. That of bools and of 8- and 16-bit integers is int64.
Value cumsum(const Located& x, int64_t axis);

/// The running product, likewise. Its derivatives divide by nothing, so they hold at a zero.
Value cumprod(const Located& x, int64_t axis);
/// log(cumsum(exp(x))), without overflow.
Value logcumsumexp(const Located& x, int64_t axis);

}  // namespace weft
