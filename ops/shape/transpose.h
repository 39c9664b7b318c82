#pragma once

#include "weft/ops/operand.h"

namespace weft {

/// Reorders the axes: axis i of the result is axis `perm[i]` of x.
Value transpose(const Located& x, const Axes& perm);
/// Swaps the last two axes.
Value transpose(const Located& x);

/// Swaps two axes.
Value transpose(const Located& x, int64_t first, int64_t second);
/// Reverses the elements along the listed axes.
Value flip(const Located& x, const Axes& axes);

}  // namespace weft
