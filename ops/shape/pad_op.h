#pragma once

#include "weft/ops/rules.h"

namespace weft::detail {

struct Pad {
  static constexpr auto signature = "pad(x) -> y";
  Shape before, after;
  PadOptions options;

  void fields(Fields& f) {
    f.required("before", before);
    f.required("after", after);
    f("value", options.value);
    f("mode", options.mode);
  }

  TensorType infer(const TensorType& x) const {
    require(std::ssize(before) == x.rank() && std::ssize(after) == x.rank(),
            "before {} and after {} need one size for each axis of {}", before, after, x);
    TensorType y = x;
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      const Dim &size = x.shape[axis], margin = max(before[axis], after[axis]);
      const Dim needed = options.mode == PadMode::reflect     ? margin + min(margin, 1)
                         : options.mode == PadMode::circular  ? margin
                         : options.mode == PadMode::replicate ? min(margin, 1)
                                                              : 0;
      require(size.may_reach(max(needed, max(-before[axis], 0) + max(-after[axis], 0))),
              "axis {} of {} is too short for margins of {} and {}", axis, x, before[axis], after[axis]);
      y.shape[axis] = before[axis] + size + after[axis];
    }
    return y;
  }

  Value decompose(const Value& x) const {
    Value y = x;
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      if (before[axis] == 0 && after[axis] == 0) continue;
      y = options.mode == PadMode::constant ? with_constant_margins(y, axis) : gather(y, sources(y, axis), axis);
    }
    return reshaped(y, infer(x.type()).shape);
  }

  Value with_constant_margins(const Value& x, int64_t axis) const {
    const auto margin = [&](const Dim& size) {
      Shape shape = x.shape();
      shape[axis] = max(size, 0);
      return broadcast_to(x.graph().constant(Tensor::full(x.dtype(), {}, options.value)), shape);
    };
    const Dim start = max(-before[axis], 0), end = x.dim(axis) - max(-after[axis], 0);
    const Value kept = start == 0 && end == x.dim(axis) ? x : slice(x, start, end, {.axis = axis});
    return concat({margin(before[axis]), kept, margin(after[axis])}, axis);
  }

  /// For each place of the result along the axis, the place of x that it repeats.
  Value sources(const Value& x, int64_t axis) const {
    const Dim last = x.dim(axis) - 1;
    const Value places = arange(x.graph(), -before[axis], x.dim(axis) + after[axis]);
    if (options.mode == PadMode::reflect) return last - abs(last - abs(places));
    if (options.mode == PadMode::replicate) return minimum(relu(places), last);
    // It wraps around what cropping leaves.
    const Dim first = max(-before[axis], 0), kept = x.dim(axis) - first - max(-after[axis], 0);
    return remainder(places - first, kept) + first;
  }
};

}  // namespace weft::detail
