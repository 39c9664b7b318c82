// Bounds follow Python's rules: negative ones count from the end, and those out of range are clamped.
#pragma once

#include "weft/ops/operand.h"

namespace weft {

struct SliceOptions {
  int64_t axis = 0;
  int64_t step = 1;
};
/// The elements from `start` up to but not including `end`, along one axis. A bound of `{}` is open.
Value slice(const Located& x, const std::optional<Dim>& start, const std::optional<Dim>& end,
            SliceOptions options = {});

/// A slice along several axes. The first three lists have one entry for each of them, and so have the next two unless
/// they are empty.
struct SliceBounds {
  Axes axes{};
  Shape starts{};
  Shape ends{};
  Sizes steps{};
  Shape infer_flags{};   ///< -1 leaves that axis's size unknown until the run.
  Axes decrease_axis{};  ///< Axes that have size 1 after slicing, and are removed.
};
/// The elements within the bounds.
Value slice(const Located& x, const SliceBounds& bounds);

/// The elements at one position along an axis, which is removed. Throws if the position is out of range.
Value select(const Located& x, int64_t axis, const Dim& index);

}  // namespace weft
