#include <algorithm>

#include "weft/ops/builtin.h"
#include "weft/ops/shape/transpose_op.h"

namespace weft {
namespace detail {

Axes inverse_permutation(const Axes& perm) {
  Axes inverse(perm.size());
  for (int64_t i = 0; i < std::ssize(perm); ++i) inverse[perm[i]] = i;
  return inverse;
}

Value moved_axis(const Value& x, int64_t from, int64_t to) {
  from = normalize_axis(from, x.type());
  to = normalize_axis(to, x.type());
  if (from == to) return x;
  Axes order = axis_range(0, x.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  const auto* earlier = producer(x).op.get_if<Transpose>();
  return earlier != nullptr && earlier->perm == inverse_permutation(order) ? input_of(x, 0) : transpose(x, order);
}

Value Transpose::simplify(const Value& x) const {
  if (std::ranges::is_sorted(perm)) return x;
  const auto* earlier = producer(x).op.get_if<Transpose>();
  if (earlier == nullptr) return {};
  Axes combined;
  for (const int64_t axis : perm) combined.push_back(earlier->perm[axis]);
  return transpose(input_of(x, 0), combined);
}

void register_transpose_ops(OpRegistry& ops) { ops.add<Transpose, Flip>(); }

}  // namespace detail

Value transpose(const Located& x, const Axes& perm) { return apply_op(detail::Transpose{perm}, {x}, x.where); }

Value transpose(const Located& x) {
  Axes perm = detail::axis_range(0, x.rank() - 2);
  perm.insert(perm.end(), {-1, -2});
  return transpose(x, perm);
}

Value transpose(const Located& x, int64_t first, int64_t second) {
  Axes perm = detail::axis_range(0, x.rank());
  const auto is_axis = [&](int64_t axis) { return axis >= -x.rank() && axis < x.rank(); };
  require(is_axis(first) && is_axis(second), "transpose: {} lacks axis {} or {}{}", x.type(), first, second,
          detail::at_line(x.where));
  std::swap(perm[normalize_axis(first, x.type())], perm[normalize_axis(second, x.type())]);
  return transpose(x, perm);
}

Value flip(const Located& x, const Axes& axes) { return apply_op(detail::Flip{axes}, {x}, x.where); }

}  // namespace weft
