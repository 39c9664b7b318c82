// Helpers for matrices and vectors, in the last axes. A diagonal above the main one has a positive offset.
#pragma once

#include "weft/ops/operand.h"

namespace weft {

/// Keeps the elements whose column is at most, or at least, their row plus `diagonal`, and zeroes the rest.
Value tril(const Located& x, int64_t diagonal = 0);
Value triu(const Located& x, int64_t diagonal = 0);
/// A diagonal of each matrix, as a vector.
Value diagonal(const Located& x, int64_t offset = 0);
/// The smallest square matrices that have these vectors as a diagonal, and zeros elsewhere.
Value diag_embed(const Located& x, int64_t offset = 0);
/// Moves the elements on along each of `axes` by its shift. Those that leave at the end come in at the start.
Value roll(const Located& x, const Shape& shifts, const Axes& axes);
/// The cross product of vectors of 3 elements. The other axes broadcast.
Value cross(const Operand& x, const Operand& y);

}  // namespace weft
