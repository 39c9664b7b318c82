// Memory orders. Strides count elements; they are 0 along a broadcast axis and negative along a flipped one.
#pragma once

#include <optional>

#include "weft/core/tensor/sizes.h"

namespace weft::detail {

using Strides = std::vector<int64_t>;

/// Strides without gaps. `order` lists the axes from the slowest to the fastest.
Strides dense_strides(const Sizes& sizes, const Axes& order);
Strides row_major_strides(const Sizes& sizes);
/// NHWC in memory for NCHW sizes. Other ranks are row-major.
Strides channels_last_strides(const Sizes& sizes);

/// The axes from the largest stride to the smallest.
Axes memory_order(const Strides& strides);

/// Whether both reach every element at the same place. Axes of size 1 do not count.
bool same_places(const Sizes& sizes, const Strides& a, const Strides& b);

/// The strides that read an array as if broadcast to `rank` axes, with its first axis at `first_axis`.
Strides broadcast_strides(const Sizes& sizes, const Strides& strides, int64_t rank, int64_t first_axis);
/// The same, with the last axes aligned.
Strides broadcast_strides(const Sizes& sizes, const Strides& strides, int64_t rank);

/// The strides under which the same memory has `new_sizes`, if there are any.
std::optional<Strides> reshaped_strides(const Sizes& sizes, const Strides& strides, const Sizes& new_sizes);

/// Nested loops that step through several arrays together.
struct LoopNest {
  Sizes sizes;
  std::vector<Strides> strides;  ///< For each array.
};

/// The fewest loops, at least one, that visit the same elements, in the memory order of the first array.
LoopNest collapsed(const LoopNest& nest);

/// Where an array has the element that is `position`th in row-major order of the first `rank` axes.
inline int64_t offset_at(int64_t position, const Sizes& sizes, const Strides& strides, int64_t rank) {
  int64_t offset = 0;
  for (int64_t axis = rank - 1; axis > 0; --axis) {
    offset += position % sizes[axis] * strides[axis];
    position /= sizes[axis];
  }
  return rank > 0 ? offset + position * strides[0] : 0;
}

/// The offset of every element, in row-major order.
std::vector<int64_t> all_offsets(const Sizes& sizes, const Strides& strides);

}  // namespace weft::detail
