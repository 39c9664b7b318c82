#pragma once

#include "weft/ops/operand.h"

namespace weft {

/// The running sum along an axis. That of bools and of 8- and 16-bit integers is int64.
Value cumsum(const Located& x, int64_t axis);

namespace detail {

/// For each element, the product of the others in its row. It divides by nothing, so zeros are ordinary to any order.
Value product_of_others(const Value& rows);

/// y[i] = decay[i] * y[i - 1] + x[i] along an axis, from y[0] = x[0]. Without `decay` it is the running sum.
struct Cumsum {
  static constexpr auto signature = "cumsum(x, decay?) -> y";
  int64_t axis = 0;

  void fields(Fields& f) { f.required("axis", axis); }
  TensorType infer(const TensorType& x, const TensorType* decay) const;
  Gradients gradient(const Backward& b) const;
};

}  // namespace detail
}  // namespace weft
