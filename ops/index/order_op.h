#pragma once

#include "weft/ops/rules.h"

namespace weft::detail {

/// The indices of the first `k` elements along an axis, once it is sorted.
struct Argsort {
  static constexpr auto signature = "argsort(x: constant) -> indices";
  int64_t axis = -1;
  bool descending = false;
  Dim k;

  void fields(Fields& f) {
    f("axis", axis);
    f("descending", descending);
    f.required("k", k);
  }
  TensorType infer(const TensorType& x) const {
    require_kind(x, ordered);
    require(k.may_reach(0) && x.dim(axis).may_reach(k), "axis {} of {} does not have {} elements", axis, x, k);
    TensorType indices{i64, x.shape};
    indices.shape[normalize_axis(axis, x)] = k;
    return indices;
  }
  Values batch(const Batch& b) const { return b.along(*this); }
};

}  // namespace weft::detail
