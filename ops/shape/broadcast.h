#pragma once

#include "weft/ops/operand.h"

namespace weft {

/// Repeats x along new leading axes and along its axes of size 1. A size of -1 keeps that of x.
Value broadcast_to(const Located& x, const Shape& shape);

/// The reverse of `broadcast_to`, and so its gradient: sums over the axes along which `shape` would be repeated.
Value sum_to(const Located& x, const Shape& shape);

/// Repeats all of x, `repeats[i]` times along axis i. The two are aligned at their last axes.
Value tile(const Located& x, const Shape& repeats);

}  // namespace weft
