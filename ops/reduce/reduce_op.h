#pragma once

#include "weft/ops/rules.h"

namespace weft::detail {

struct Reduction {
  std::optional<Axes> axes;
  bool keepdim = false;

  void fields(Fields& f) {
    f("axes", axes);
    f("keepdim", keepdim);
  }
  /// For each axis of x, whether it is reduced.
  std::vector<bool> reduced(const TensorType& x) const {
    return axes ? axis_mask(*axes, x) : std::vector<bool>(x.rank(), true);
  }
  TensorType result(const TensorType& x, bool keep) const {
    const std::vector<bool> gone = reduced(x);
    TensorType type{x.dtype, {}};
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      if (!gone[axis] || keep) type.shape.push_back(gone[axis] ? 1 : x.shape[axis]);
    }
    return type;
  }
  Values batch(const Batch& b) const {
    return b.applied_with(Reduction{b.axes(axes.value_or(axis_range(0, b.types[0]->rank()))), keepdim}, b.inputs);
  }
};

/// A reduction of certain kinds of dtype, and what its rules need.
template <Kinds kinds>
struct ReductionOf : Reduction {
  TensorType infer(const TensorType& x) const {
    require_kind(x, kinds);
    return result(x, keepdim);
  }

  /// The axes on one side: those that are reduced, or those that stay.
  Axes side(const TensorType& x, bool are_reduced) const {
    Axes list = axis_range(0, x.rank());
    std::erase_if(list, [&, gone = reduced(x)](int64_t axis) { return gone[axis] != are_reduced; });
    return list;
  }
  Axes gone(const Value& x) const { return side(x.type(), true); }
  /// How many elements go into each result.
  Dim count(const TensorType& x) const {
    Dim elements = 1;
    for (const int64_t axis : side(x, true)) elements = elements * x.shape[axis];
    return elements;
  }
  /// A result or its gradient, with the axes that let it broadcast to x.
  Value kept(const Value& y, const Value& x) const {
    return y.rank() == 0 ? y : reshaped(y, result(x.type(), true).shape);
  }
};

struct Sum : ReductionOf<all_kinds> {
  static constexpr auto signature = "sum(x) -> y";

  Gradients gradient(const Backward& b) const { return {broadcast_to(kept(b.dout(), b.input()), b.input().shape())}; }
};

struct Prod : ReductionOf<all_kinds> {
  static constexpr auto signature = "prod(x) -> y";

  Gradients gradient(const Backward& b) const {
    const Value& x = b.input();
    if (is_half(x.dtype())) return {};
    Axes order = side(x.type(), false);
    for (const int64_t axis : gone(x)) order.push_back(axis);
    const Value moved = transpose(x, order);
    const Value rows = reshaped(moved, joined(result(x.type(), false).shape, {count(x.type())}));
    const Value others = transpose(reshaped(product_of_others(rows), moved.shape()), inverse_permutation(order));
    return {kept(b.dout(), x) * conj(others)};
  }
};

struct Extreme : ReductionOf<ordered> {
  bool allow_empty = false;  // Then the result of no elements is the dtype's opposite extreme.

  void fields(Fields& f) {
    Reduction::fields(f);
    f("allow_empty", allow_empty);
  }
  TensorType infer(const TensorType& x) const {
    require(allow_empty || count(x).may_reach(1), "an axis of {} that it reduces is empty", x);
    return ReductionOf::infer(x);
  }
  Gradients gradient(const Backward& b) const {
    const Value& x = b.input();
    if (is_half(x.dtype())) return {};  // They could not count the ties.
    const Value chosen = cast(x == kept(b.output(), x), x.dtype());
    return {chosen * (kept(b.dout(), x) / sum(chosen, gone(x), true))};
  }
};

struct Max : Extreme {
  static constexpr auto signature = "max(x) -> y";
};

struct Min : Extreme {
  static constexpr auto signature = "min(x) -> y";
};

struct Norm : ReductionOf<inexacts> {
  static constexpr auto signature = "norm(x) -> y";

  Gradients gradient(const Backward& b) const {
    const Value& x = b.input();
    if (is_half(x.dtype())) return {};
    const Value y = kept(b.output(), x), dy = cast(real(kept(b.dout(), x)), x.dtype());
    return {x / where(y == 0, 1, y) * where(y == 0, 0, dy)};
  }
  // If squares could leave the range, the largest element becomes the unit.
  Value decompose(const Value& x) const {
    const Value size = abs(x), largest = detached_max(size, axes);
    const Value is_extreme = (largest > 0x1p30 && isfinite(largest)) || (largest < 0x1p-30 && largest > 0);
    const Value unit = where(is_extreme, largest, 1);
    return cast(reshaped(unit * sqrt(sum(square(size / unit), gone(x), true)), infer(x.type()).shape), x.dtype());
  }
};

struct ArgExtreme {
  int64_t axis = 0;
  bool keepdim = false;

  void fields(Fields& f) {
    f.required("axis", axis);
    f("keepdim", keepdim);
  }
  TensorType infer(const TensorType& x) const {
    require_kind(x, reals);
    const int64_t along = lenient_axis(axis, x);
    if (x.rank() == 0) return {i64, {}};
    require(x.shape[along].may_reach(1), "axis {} of {} is empty", axis, x);
    return {i64, Reduction{Axes{along}}.result(x, keepdim).shape};
  }
  Values batch(const Batch& b) const { return b.along(*this); }
};

struct Argmax : ArgExtreme {
  static constexpr auto signature = "argmax(x) -> y";
};

struct Argmin : ArgExtreme {
  static constexpr auto signature = "argmin(x) -> y";
};

}  // namespace weft::detail
