#pragma once

#include "weft/ops/rules.h"

namespace weft::detail {

struct Fft {
  static constexpr auto signature = "fft(x) -> y";
  int64_t axis = -1;

  void fields(Fields& f) { f("axis", axis); }
  TensorType infer(const TensorType& x) const {
    require_kind(x, inexacts);
    require(x.dim(axis).may_reach(1), "axis {} of {} is empty", axis, x);
    return {real_dtype(x.dtype) == f64 ? c128 : c64, x.shape};
  }
  Gradients gradient(const Backward& b) const { return {cast(conj(fft(conj(b.dout()), axis)), b.input().dtype())}; }
  Value decompose(const Value& x) const {
    return is_complex(x.dtype()) ? Value() : fft(cast(x, infer(x.type()).dtype), axis);
  }
  Values batch(const Batch& b) const { return b.along(*this); }
};

}  // namespace weft::detail
