#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "weft/core/tensor/dim.h"
#include "weft/core/tensor/dtype.h"

namespace weft {

/// The dims of a value in a graph, some of which may be unknown until the run.
using Shape = std::vector<Dim>;
/// The dims of a real tensor.
using Sizes = std::vector<int64_t>;
/// A list of axes. Negative ones count from the end.
using Axes = std::vector<int64_t>;

/// The most axes that a tensor may have.
inline constexpr int64_t max_rank = 32;
/// The largest product that a tensor's nonzero sizes may have.
inline constexpr int64_t max_elements = int64_t{1} << 48;

/// All that is known of a value before it is computed.
struct TensorType {
  DType dtype = f32;
  Shape shape{};

  /// The number of axes.
  int64_t rank() const { return static_cast<int64_t>(shape.size()); }
  /// The size of an axis. Negative axes count from the end.
  const Dim& dim(int64_t axis) const;
  /// The number of elements.
  Dim count() const;

  friend bool operator==(const TensorType&, const TensorType&) = default;
};

/// The type as text: "f32[batch, 784]".
std::string to_string(const TensorType& type);

/// Sizes as a shape.
Shape shape_of(const Sizes& sizes);

/// The sizes of a shape. Throws unless all its dims are constant.
Sizes sizes_of(const Shape& shape);

/// Whether all dims are known already.
bool is_constant(const Shape& shape);

/// False only if the shapes can never be equal.
bool may_equal(const Shape& a, const Shape& b);

/// The axis as an index from 0. Throws if the type has no such axis.
int64_t normalize_axis(int64_t axis, const TensorType& type);

}  // namespace weft
