#include "weft/core/tensor/shape.h"

#include <algorithm>

#include "weft/core/error.h"
#include "weft/core/tensor/sizes.h"

namespace weft {

const Dim& TensorType::dim(int64_t axis) const { return shape[normalize_axis(axis, *this)]; }

Dim TensorType::count() const { return detail::product(shape); }

std::string to_string(const TensorType& type) {
  return std::string(short_name(type.dtype)) + detail::text_of(type.shape);
}

Shape shape_of(const Sizes& sizes) { return {sizes.begin(), sizes.end()}; }

Sizes sizes_of(const Shape& shape) {
  Sizes sizes(shape.size());
  std::ranges::transform(shape, sizes.begin(), &Dim::value);
  return sizes;
}

bool is_constant(const Shape& shape) { return std::ranges::all_of(shape, &Dim::is_constant); }

bool may_equal(const Shape& a, const Shape& b) { return std::ranges::equal(a, b, &Dim::may_equal); }

int64_t normalize_axis(int64_t axis, const TensorType& type) {
  require(axis >= -type.rank() && axis < type.rank(), "axis {} is out of range for {}", axis, type);
  return axis < 0 ? axis + type.rank() : axis;
}

namespace detail {

bool types_may_equal(const TensorType& a, const TensorType& b) {
  return a.dtype == b.dtype && may_equal(a.shape, b.shape);
}

int64_t product(const Sizes& sizes) {
  int64_t count = 1;
  for (const int64_t size : sizes) count *= size;
  return count;
}

Dim product(const Shape& shape) {
  Dim count = 1;
  for (const Dim& dim : shape) count = count * dim;
  return count;
}

void check_limits(const TensorType& type) {
  require(type.rank() <= max_rank, "a rank of {} is past the limit of {}", type.rank(), max_rank);
  int64_t count = 1;
  for (const Dim& dim : type.shape) {
    if (!dim.is_constant()) continue;
    require(dim.value() >= 0, "{} has a negative size", type);
    const int64_t size = std::max<int64_t>(dim.value(), 1);
    require(size <= max_elements / count, "{} is past the limit of {} elements", type, max_elements);
    count *= size;
  }
}

}  // namespace detail
}  // namespace weft
