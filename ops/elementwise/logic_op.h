#pragma once

#include "weft/ops/elementwise/binary_op.h"

namespace weft::detail {

struct Where {
  static constexpr auto signature = "where(condition: index, x, y) -> z";
  static constexpr OpTraits traits{.elementwise = true, .exact = true};

  TensorType infer(const TensorType& condition, const TensorType& x, const TensorType& y) const {
    require(condition.dtype == boolean, "the condition must be bool, not {}", condition);
    const TensorType choice = Aligned().broadcast(x, y);
    return {x.dtype, broadcast_shapes(condition.shape, choice.shape, condition, choice)};
  }
  Gradients gradient(const Backward& b) const {
    return b.each([] { return Value(); }, [&] { return sum_to(where(b.input(0), b.dout(), 0), b.input(1).shape()); },
                  [&] { return sum_to(where(b.input(0), 0, b.dout()), b.input(2).shape()); });
  }
};

}  // namespace weft::detail
