#include "weft/ops/checks.h"

#include <numeric>

namespace weft::detail {

bool is_of(DType dtype, Kinds kinds) {
  return (kinds & (dtype == boolean    ? bools
                   : is_integer(dtype) ? integers
                   : is_float(dtype)   ? floats
                                       : complexes)) != 0;
}

std::vector<DType> dtypes_of(Kinds kinds) {
  std::vector<DType> dtypes(all_dtypes.begin(), all_dtypes.end());
  std::erase_if(dtypes, [&](DType dtype) { return !is_of(dtype, kinds); });
  return dtypes;
}

void require_kind(const TensorType& x, Kinds kinds) {
  if (is_of(x.dtype, kinds)) return;
  std::vector<std::string> accepted;
  if (is_of(boolean, kinds)) accepted.emplace_back("bools");
  if (is_of(i64, kinds)) accepted.emplace_back("integers");
  if (is_of(f64, kinds)) accepted.emplace_back("floats");
  if (is_of(c128, kinds)) accepted.emplace_back("complex numbers");
  fail("takes {}, not {}", join(accepted, " or "), x);
}

void require_same_dtype(const TensorType& x, const TensorType* other) {
  if (other != nullptr) require(x.dtype == other->dtype, "dtypes differ: {} and {}; cast one of them", x, *other);
}

void require_type(std::string_view name, const TensorType* given, const TensorType& expected) {
  if (given == nullptr) return;
  require(given->dtype == expected.dtype && may_equal(given->shape, expected.shape), "{} must be {}, not {}", name,
          expected, *given);
}

void require_index(const TensorType& index) {
  require(index.dtype == i32 || index.dtype == i64, "indices must be int32 or int64, not {}", index);
}

int64_t lenient_axis(int64_t axis, const TensorType& x) {
  return x.rank() == 0 && (axis == 0 || axis == -1) ? 0 : normalize_axis(axis, x);
}

std::vector<bool> axis_mask(const Axes& axes, const TensorType& x) {
  std::vector<bool> listed(x.rank());
  for (const int64_t axis : axes) {
    require(!listed[normalize_axis(axis, x)], "the axes {} list one axis of {} twice", axes, x);
    listed[normalize_axis(axis, x)] = true;
  }
  return listed;
}

Axes axis_range(int64_t first, int64_t end) {
  Axes axes(std::max<int64_t>(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Shape sub_shape(const Shape& shape, int64_t first, int64_t end) { return {shape.begin() + first, shape.begin() + end}; }

Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Shape broadcast_shapes(const Shape& a, const Shape& b, const TensorType& x, const TensorType& y) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  for (size_t back = 1; back <= shorter.size(); ++back) {
    Dim& dim = result[result.size() - back];
    const Dim& other = shorter[shorter.size() - back];
    require(dim.may_equal(other) || dim.may_equal(1) || other.may_equal(1), "shapes do not broadcast: {} and {}", x, y);
    dim = broadcast(dim, other);
  }
  return result;
}

bool may_broadcast_to(const Shape& from, const Shape& to) {
  return from.size() <= to.size() &&
         std::equal(from.rbegin(), from.rend(), to.rbegin(),
                    [](const Dim& a, const Dim& b) { return a.may_equal(b) || a.may_equal(1); });
}

}  // namespace weft::detail
