#pragma once

#include "weft/ops/rules.h"

namespace weft::detail {

/// What the two ops and their grad ops share.
struct AlongRows {
  int64_t axis = -1;

  void fields(Fields& f) { f("axis", axis); }
  TensorType infer(const InputTypes& inputs) const {
    const TensorType& x = *inputs[0];
    require_kind(x, floats);
    require_type("dout", inputs.back(), x);
    lenient_axis(axis, x);
    return x;
  }
  Axes row(const Value& x) const { return x.rank() == 0 ? Axes{} : Axes{axis}; }
  Value row_sum(const Value& x) const { return sum(x, row(x), true); }
  Value shifted(const Value& x) const { return x - detached_max(x, row(x)); }
  Values batch(const Batch& b) const { return b.along(*this); }
};

struct SoftmaxGrad : AlongRows {
  static constexpr auto signature = "softmax_grad(y, dout) -> dx";

  Value decompose(const Value& y, const Value& dout) const { return y * (dout - row_sum(dout * y)); }
};

struct Softmax : AlongRows {
  static constexpr auto signature = "softmax(x) -> y";

  Gradients gradient(const Backward& b) const { return {apply_op(SoftmaxGrad{*this}, {b.output(), b.dout()})}; }
  Value decompose(const Value& x) const {
    const Value weights = exp(shifted(x));
    return weights / row_sum(weights);
  }
};

struct LogSoftmaxGrad : AlongRows {
  static constexpr auto signature = "log_softmax_grad(y, dout) -> dx";

  Value decompose(const Value& y, const Value& dout) const { return dout - exp(y) * row_sum(dout); }
};

struct LogSoftmax : AlongRows {
  static constexpr auto signature = "log_softmax(x) -> y";

  Gradients gradient(const Backward& b) const { return {apply_op(LogSoftmaxGrad{*this}, {b.output(), b.dout()})}; }
  Value decompose(const Value& x) const {
    const Value small = shifted(x);
    return small - log(row_sum(exp(small)));
  }
};

}  // namespace weft::detail
