// Ops that change the shape and keep the order of the elements.
#pragma once

#include "weft/ops/operand.h"

namespace weft {

/// The elements under another shape, which must have as many. One size may be -1, and is then inferred.
Value reshape(const Located& x, const Shape& shape);

/// Merges the axes from `start_axis` to `stop_axis`, both included.
Value flatten(const Located& x, int64_t start_axis = 0, int64_t stop_axis = -1);

/// Removes the listed axes that have size 1, or by default all such axes. A named size is removed only if it is listed,
/// and must then be 1.
Value squeeze(const Located& x, const Axes& axes = {});

/// Inserts axes of size 1, at these positions of the result.
Value unsqueeze(const Located& x, const Axes& axes);

/// Those two for one axis.
template <std::integral Axis>
Value squeeze(const Located& x, Axis axis) {
  return squeeze(x, Axes{axis});
}
template <std::integral Axis>
Value unsqueeze(const Located& x, Axis axis) {
  return unsqueeze(x, Axes{axis});
}

}  // namespace weft
