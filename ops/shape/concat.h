#pragma once

#include "weft/ops/operand.h"

namespace weft {

/// Joins values along one of their axes.
Value concat(const Values& parts, int64_t axis = 0, Location where = {});

/// Joins values of one shape along a new axis.
Value stack(const Values& parts, int64_t axis = 0, Location where = {});

/// Cuts x along an axis into parts of the given sizes, which must add up to its own.
Values split(const Located& x, const Shape& sections, int64_t axis = 0);

}  // namespace weft
