#pragma once

#include "weft/ops/rules.h"

namespace weft::detail {

/// y[i] = decay[i] * y[i - 1] + x[i] along an axis, from y[0] = x[0]. Without `decay` it is the running sum.
struct Cumsum {
  static constexpr auto signature = "cumsum(x, decay?) -> y";
  int64_t axis = 0;

  void fields(Fields& f) { f.required("axis", axis); }
  TensorType infer(const TensorType& x, const TensorType* decay) const;
  Gradients gradient(const Backward& b) const;
  Values batch(const Batch& b) const { return b.along(*this); }
};

}  // namespace weft::detail
