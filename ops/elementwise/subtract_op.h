#pragma once

#include <algorithm>

#include "weft/ops/elementwise/binary_op.h"

namespace weft::detail {

/// What the two grad ops share.
struct SubtractBackward : Aligned {
  void require_fits(const TensorType* operand, const TensorType& dout) const {
    if (operand == nullptr) return;
    require_kind(*operand, numbers);
    require_same_dtype(dout, operand);
    require(operand->rank() <= dout.rank() && may_broadcast_to(aligned(*operand, dout.rank()), dout.shape),
            "{} does not broadcast to dout, {}", *operand, dout);
  }
};

/// Sums `dout` to the shape of x, and its negation to the shape of y. A kernel computes only those that are read.
struct SubtractGrad : SubtractBackward {
  static constexpr auto signature = "subtract_grad(x: shape, y: shape, dout) -> (dx, dy)";

  std::vector<TensorType> infer(const TensorType& x, const TensorType& y, const TensorType& dout) const {
    require(std::max(x.rank(), y.rank()) == dout.rank(), "dout, {}, is not the difference of {} and {}", dout, x, y);
    require_fits(&x, dout);
    require_fits(&y, dout);
    return {x, y};
  }
  Gradients gradient(const Backward& b) const;
  Values simplify(const Value& x, const Value& y, const Value& dout) const {
    return x.shape() == dout.shape() && y.shape() == dout.shape() ? Values{dout, -dout} : Values{};
  }
};

/// ddx - ddy in the shape of dout. An absent one counts as zeros.
struct SubtractDoubleGrad : SubtractBackward {
  static constexpr auto signature = "subtract_double_grad(y: shape, dout: shape, ddx?, ddy?) -> ddout";
  static constexpr OpTraits traits{.elementwise = true};

  TensorType infer(const TensorType& y, const TensorType& dout, const TensorType* ddx, const TensorType* ddy) const {
    for (const TensorType* operand : {&y, ddx, ddy}) require_fits(operand, dout);
    return dout;
  }
  Gradients gradient(const Backward& b) const {
    const Value& dout = b.dout();
    return {{},
            {},
            b.wants(2) ? apply_all(SubtractGrad{*this}, {b.input(2), dout, dout})[0] : Value(),
            b.wants(3) ? apply_all(SubtractGrad{*this}, {dout, b.input(3), dout})[1] : Value()};
  }
};

}  // namespace weft::detail
