// What many ops' shape inference has in common.
#pragma once

#include <vector>

#include "weft/core/graph/op/op.h"
#include "weft/core/tensor/sizes.h"

namespace weft::detail {

/// A set of kinds of dtype.
enum Kinds : uint8_t {
  bools = 1,
  integers = 2,
  floats = 4,
  complexes = 8,
  reals = integers | floats,
  ordered = bools | reals,
  inexacts = floats | complexes,
  numbers = reals | complexes,
  all_kinds = bools | numbers,
};

bool is_of(DType dtype, Kinds kinds);
std::vector<DType> dtypes_of(Kinds kinds);

void require_kind(const TensorType& x, Kinds kinds);
/// `other` may be an absent input.
void require_same_dtype(const TensorType& x, const TensorType* other);
/// Requires the input called `name`, if it is present, to have this type.
void require_type(std::string_view name, const TensorType* given, const TensorType& expected);
void require_index(const TensorType& index);

/// Like `normalize_axis`, but a 0-D value counts as having one axis.
int64_t lenient_axis(int64_t axis, const TensorType& x);
/// For each axis of `x`, whether it is listed. None may be listed twice.
std::vector<bool> axis_mask(const Axes& axes, const TensorType& x);
/// The axes from `first` up to but not including `end`.
Axes axis_range(int64_t first, int64_t end);
Shape sub_shape(const Shape& shape, int64_t first, int64_t end);
Shape joined(Shape front, const Shape& back);
/// The shape with ones in front.
inline Shape with_rank(const Shape& shape, size_t rank) { return joined(Shape(rank - shape.size(), 1), shape); }

/// The shape that NumPy's broadcasting gives. The types are for the error.
Shape broadcast_shapes(const Shape& a, const Shape& b, const TensorType& x, const TensorType& y);
/// False only if `from` can never broadcast to `to`.
bool may_broadcast_to(const Shape& from, const Shape& to);

}  // namespace weft::detail
