#pragma once

#include "weft/ops/rules.h"

namespace weft::detail {

struct Slicing : SliceBounds {
  /// The places `start + i * step` for i below `count`.
  struct Range {
    Dim start, count, step;
  };

  static constexpr OpTraits traits{.exact = true};

  void fields(Fields& f) {
    f.required("axes", axes);
    f.required("starts", starts);
    f.required("ends", ends);
    f("steps", steps);
    f("infer_flags", infer_flags);
    f("decrease_axis", decrease_axis);
  }
  // The flag itself becomes unknown until the run, so it hides the size while the graph is built and no longer.
  void resolve() {
    for (Dim& flag : infer_flags) {
      if (flag == -1) flag = deferred(flag);
    }
  }
  /// What is taken of each axis of x. Shape inference and every kernel go by this.
  std::vector<Range> ranges(const TensorType& x) const;
  TensorType sliced(const TensorType& x) const;
  Values batch(const Batch& b) const {
    Slicing shifted = *this;
    shifted.axes = b.axes(axes);
    shifted.decrease_axis = b.axes(decrease_axis);
    return b.applied_with(shifted, b.all_mapped());
  }
};

struct SliceGrad : Slicing {
  static constexpr auto signature = "slice_grad(x: shape, out_grad) -> dx";

  TensorType infer(const TensorType& x, const TensorType& out_grad) const {
    require_type("out_grad", &out_grad, sliced(x));
    return x;
  }
  Gradients gradient(const Backward& b) const { return {{}, slice(b.dout(), *this)}; }
};

struct Slice : Slicing {
  static constexpr auto signature = "slice(x) -> y";

  TensorType infer(const TensorType& x) const { return sliced(x); }
  Gradients gradient(const Backward& b) const { return {apply_op(SliceGrad{*this}, {b.input(), b.dout()})}; }
};

}  // namespace weft::detail
