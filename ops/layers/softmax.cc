#include "weft/ops/layers/softmax.h"

#include "weft/ops/builtin.h"

namespace weft {
namespace detail {

TensorType AlongRows::infer(const InputTypes& inputs) const {
  const TensorType& x = *inputs[0];
  require_kind(x, floats);
  require_type("dout", inputs.back(), x);
  lenient_axis(axis, x);
  return x;
}

namespace {

using V = const Value&;

Axes row_axis(V x, int64_t axis) { return x.rank() == 0 ? Axes{} : Axes{axis}; }
Value row_sum(V x, int64_t axis) { return sum(x, row_axis(x, axis), true); }
Value shifted(V x, int64_t axis) { return x - detached_max(x, row_axis(x, axis)); }

struct SoftmaxGrad : AlongRows {
  static constexpr auto signature = "softmax_grad(y, dout) -> dx";

  Value decompose(V y, V dout) const { return y * (dout - row_sum(dout * y, axis)); }
};

struct Softmax : AlongRows {
  static constexpr auto signature = "softmax(x) -> y";

  Gradients gradient(const Backward& b) const { return {apply_op(SoftmaxGrad{*this}, {b.output(), b.dout()})}; }
  Value decompose(V x) const {
    const Value weights = exp(shifted(x, axis));
    return weights / row_sum(weights, axis);
  }
};

struct LogSoftmaxGrad : AlongRows {
  static constexpr auto signature = "log_softmax_grad(y, dout) -> dx";

  Value decompose(V y, V dout) const { return dout - exp(y) * row_sum(dout, axis); }
};

struct LogSoftmax : AlongRows {
  static constexpr auto signature = "log_softmax(x) -> y";

  Gradients gradient(const Backward& b) const { return {apply_op(LogSoftmaxGrad{*this}, {b.output(), b.dout()})}; }
  Value decompose(V x) const {
    const Value small = shifted(x, axis);
    return small - log(row_sum(exp(small), axis));
  }
};

}  // namespace

void register_softmax_ops(OpRegistry& ops) { ops.add<Softmax, SoftmaxGrad, LogSoftmax, LogSoftmaxGrad>(); }

}  // namespace detail

Value softmax(const Located& x, int64_t axis) { return apply_op(detail::Softmax{{axis}}, {x}, x.where); }

Value log_softmax(const Located& x, int64_t axis) { return apply_op(detail::LogSoftmax{{axis}}, {x}, x.where); }

}  // namespace weft
