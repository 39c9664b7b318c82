#include "weft/ops/builtin.h"
#include "weft/ops/shape/reshape_op.h"

namespace weft {
namespace detail {

Value reshaped(const Value& x, const Shape& shape) { return x.shape() == shape ? x : reshape(x, shape); }

void register_reshape_ops(OpRegistry& ops) {
  ops.add<Reshape, ReshapeGrad, Flatten, FlattenGrad, Squeeze, SqueezeGrad, Unsqueeze, UnsqueezeGrad>();
}

}  // namespace detail

Value reshape(const Located& x, const Shape& shape) { return apply_op(detail::Reshape{shape}, {x}, x.where); }

Value flatten(const Located& x, int64_t start_axis, int64_t stop_axis) {
  return apply_op(detail::Flatten{start_axis, stop_axis}, {x}, x.where);
}

Value squeeze(const Located& x, const Axes& axes) { return apply_op(detail::Squeeze{axes}, {x}, x.where); }

Value unsqueeze(const Located& x, const Axes& axes) { return apply_op(detail::Unsqueeze{axes}, {x}, x.where); }

}  // namespace weft
