#pragma once

#include "weft/core/graph/op/op.h"

namespace weft::detail {

struct Cast {
  static constexpr auto signature = "cast(x) -> y";
  static constexpr OpTraits traits{.elementwise = true};
  DType dtype = f32;

  void fields(Fields& f) { f.required("dtype", dtype); }
  TensorType infer(const TensorType& x) const { return {dtype, x.shape}; }
  Gradients gradient(const Backward& b) const;
  Value simplify(const Value& x) const;
};

/// What x was cast from, if that was a narrower float. Otherwise x.
Value unwidened(const Value& x);

}  // namespace weft::detail
