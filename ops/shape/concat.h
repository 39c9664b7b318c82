#pragma once

#include "weft/ops/operand.h"

namespace weft {

/// Joins values along one of their axes. They must agree in the dtype, and in the sizes of all other axes.
Value concat(const Values& parts, int64_t axis = 0, Location where = {});

/// Joins values of one shape along a new axis.
Value stack(const Values& parts, int64_t axis = 0, Location where = {});

/// The same for a list in braces, in which a number is a 0-D value: `stack({x, 0.0})`.
Value stack(std::initializer_list<Operand> parts, int64_t axis = 0);
/// Cuts x along an axis into parts of the given sizes, which must add up to its own.
Values split(const Located& x, const Shape& sections, int64_t axis = 0);

/// Cuts x along an axis into `count` parts of one size, rounded up, but for the last ones, which take what is left.
Values chunk(const Located& x, int64_t count, int64_t axis = 0);

}  // namespace weft
