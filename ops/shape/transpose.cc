#include "weft/ops/shape/transpose.h"

#include <algorithm>

#include "weft/core/graph/node.h"
#include "weft/ops/builtin.h"

namespace weft {
namespace detail {

Axes inverse_permutation(const Axes& perm) {
  Axes inverse(perm.size());
  for (int64_t i = 0; i < std::ssize(perm); ++i) inverse[perm[i]] = i;
  return inverse;
}

void Transpose::resolve(const TensorType& x) {
  for (int64_t& axis : perm) axis = normalize_axis(axis, x);
}

TensorType Transpose::infer(const TensorType& x) const {
  require(std::ranges::is_permutation(perm, axis_range(0, x.rank())), "{} is not an order of the axes of {}", perm, x);
  TensorType y{x.dtype, {}};
  for (const int64_t axis : perm) y.shape.push_back(x.shape[axis]);
  return y;
}

Gradients Transpose::gradient(const Backward& b) const { return {transpose(b.dout(), inverse_permutation(perm))}; }

Value Transpose::simplify(const Value& x) const {
  if (std::ranges::is_sorted(perm)) return x;
  const auto* earlier = producer(x).op.get_if<Transpose>();
  if (earlier == nullptr) return {};
  Axes combined;
  for (const int64_t axis : perm) combined.push_back(earlier->perm[axis]);
  return transpose(input_of(x, 0), combined);
}

void Flip::resolve(const TensorType& x) {
  for (int64_t& axis : axes) axis = lenient_axis(axis, x);
  if (x.rank() == 0) axes.clear();
}

TensorType Flip::infer(const TensorType& x) const {
  axis_mask(axes, x);
  return x;
}

Gradients Flip::gradient(const Backward& b) const { return {flip(b.dout(), axes)}; }

void register_transpose_ops(OpRegistry& ops) { ops.add<Transpose, Flip>(); }

}  // namespace detail

Value transpose(const Located& x, const Axes& perm) { return apply_op(detail::Transpose{perm}, {x}, x.where); }

Value transpose(const Located& x) {
  Axes perm = detail::axis_range(0, x.rank() - 2);
  perm.insert(perm.end(), {-1, -2});
  return transpose(x, perm);
}

Value flip(const Located& x, const Axes& axes) { return apply_op(detail::Flip{axes}, {x}, x.where); }

}  // namespace weft
