#include "weft/ops/builtin.h"
#include "weft/ops/reduce/cumulative_op.h"

namespace weft {
namespace detail {
namespace {

/// Moves each element one place along the axis, and puts `first` in the place that is left.
Value delayed(const Value& x, int64_t axis, int first) {
  Shape margin = x.shape();
  margin[normalize_axis(axis, x.type())] = 1;
  const Value longer = concat({full(x.graph(), margin, first, x.dtype()), x}, axis);
  return reshaped(slice(longer, 0, x.dim(axis), {.axis = axis}), x.shape());
}

Value product_of_earlier(const Value& rows) {
  return apply_op(Cumsum{-1}, {delayed(zeros_like(rows), -1, 1), delayed(rows, -1, 1)});
}

}  // namespace

Value product_of_others(const Value& rows) {
  return product_of_earlier(rows) * flip(product_of_earlier(flip(rows, {-1})), {-1});
}

TensorType Cumsum::infer(const TensorType& x, const TensorType* decay) const {
  require_kind(x, numbers);
  require_type("decay", decay, x);
  lenient_axis(axis, x);
  return x;
}

Gradients Cumsum::gradient(const Backward& b) const {
  const Value& decay = b.input(1);
  if (b.dout().rank() == 0) return {b.dout(), zeros_like(b.dout())};
  const Value reversed_decay = decay.defined() ? delayed(flip(conj(decay), {axis}), axis, 0) : Value();
  const Value dx = flip(apply_op(*this, {flip(b.dout(), {axis}), reversed_decay}), {axis});
  return {dx, b.wants(1) ? dx * conj(delayed(b.output(), axis, 0)) : Value()};
}

void register_cumulative_ops(OpRegistry& ops) { ops.add<Cumsum>(); }

}  // namespace detail

Value cumsum(const Located& x, int64_t axis) { return apply_op(detail::Cumsum{axis}, {detail::countable(x)}, x.where); }

}  // namespace weft
