#include "weft/ops/reduce/reduce.h"

#include "weft/ops/builtin.h"

namespace weft {
namespace detail {

void Reduction::fields(Fields& f) {
  f("axes", axes);
  f("keepdim", keepdim);
}

std::vector<bool> Reduction::reduced(const TensorType& x) const {
  return axes ? axis_mask(*axes, x) : std::vector<bool>(x.rank(), true);
}

TensorType Reduction::result(const TensorType& x, bool keep) const {
  const std::vector<bool> gone = reduced(x);
  TensorType type{x.dtype, {}};
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (!gone[axis] || keep) type.shape.push_back(gone[axis] ? 1 : x.shape[axis]);
  }
  return type;
}

void ArgExtreme::fields(Fields& f) {
  f.required("axis", axis);
  f("keepdim", keepdim);
}

TensorType ArgExtreme::infer(const TensorType& x) const {
  require_kind(x, reals);
  const int64_t along = lenient_axis(axis, x);
  if (x.rank() == 0) return {i64, {}};
  require(x.shape[along].may_reach(1), "axis {} of {} is empty", axis, x);
  return {i64, Reduction{Axes{along}}.result(x, keepdim).shape};
}

namespace {

using V = const Value&;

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
  Axes gone(V x) const { return side(x.type(), true); }
  /// How many elements go into each result.
  Dim count(const TensorType& x) const {
    Dim elements = 1;
    for (const int64_t axis : side(x, true)) elements = elements * x.shape[axis];
    return elements;
  }
  /// A result or its gradient, with the axes that let it broadcast to x.
  Value kept(V y, V x) const { return y.rank() == 0 ? y : reshaped(y, result(x.type(), true).shape); }
};

struct Sum : ReductionOf<all_kinds> {
  static constexpr auto signature = "sum(x) -> y";

  Gradients gradient(const Backward& b) const { return {broadcast_to(kept(b.dout(), b.input()), b.input().shape())}; }
};

struct Mean : ReductionOf<inexacts> {
  static constexpr auto signature = "mean(x) -> y";

  Value decompose(V x) const { return sum(x, gone(x), keepdim) / count(x.type()); }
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

struct Any : ReductionOf<all_kinds> {
  static constexpr auto signature = "any(x: constant) -> y";

  Value decompose(V x) const { return cast(apply_op(Sum{*this}, {cast(x, boolean)}), x.dtype()); }
};

struct All : ReductionOf<all_kinds> {
  static constexpr auto signature = "all(x: constant) -> y";

  Value decompose(V x) const { return cast(apply_op(Prod{*this}, {cast(x, boolean)}), x.dtype()); }
};

struct LogSumExp : ReductionOf<floats> {
  static constexpr auto signature = "logsumexp(x) -> y";

  Value decompose(V x) const {
    const Value largest = detached_max(x, axes), shift = where(isfinite(largest), largest, 0);
    const Value total = sum(exp(x - shift), gone(x), true), is_void = total == 0;
    // A row of -inf has a gradient of 0, where the logarithm's would be infinite.
    return reshaped(where(is_void, largest, log(where(is_void, 1, total)) + shift), infer(x.type()).shape);
  }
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
  Value decompose(V x) const {
    const Value size = abs(x), largest = detached_max(size, axes);
    const Value is_extreme = (largest > 0x1p30 && isfinite(largest)) || (largest < 0x1p-30 && largest > 0);
    const Value unit = where(is_extreme, largest, 1);
    return cast(reshaped(unit * sqrt(sum(square(size / unit), gone(x), true)), infer(x.type()).shape), x.dtype());
  }
};

struct Var : ReductionOf<inexacts> {
  static constexpr auto signature = "var(x) -> y";
  double correction = 1;

  void fields(Fields& f) {
    Reduction::fields(f);
    f("correction", correction);
  }
  Value decompose(V x) const {
    const Value deviation = centred(x, gone(x)), squares = sum(real(deviation * conj(deviation)), gone(x), keepdim);
    return cast(squares / relu(size_value(x.graph(), count(x.type()), squares.dtype()) - correction), x.dtype());
  }
};

struct Argmax : ArgExtreme {
  static constexpr auto signature = "argmax(x) -> y";
};

struct Argmin : ArgExtreme {
  static constexpr auto signature = "argmin(x) -> y";
};

template <class T>
Value reduce(T op, const Located& x, const ReducedAxes& axes, bool keepdim) {
  op.axes = axes.listed;
  op.keepdim = keepdim;
  return apply_op(std::move(op), {x}, x.where);
}

}  // namespace

Value detached_max(const Value& x, const std::optional<Axes>& axes) {
  return apply_op(Max{{{{axes, true}}, true}}, {stop_gradient(x)});
}

Value centred(const Value& x, const Axes& axes) {
  const Value rough = x - stop_gradient(mean(x, axes, true));
  return rough - mean(rough, axes, true);
}

Value countable(const Located& x) { return x.dtype() < i32 ? cast(x, i64) : Value(x); }

Value wrapping_sum(const Value& x, const Axes& axes, bool keepdim) { return apply_op(Sum{{{axes, keepdim}}}, {x}); }

void register_reduce_ops(OpRegistry& ops) {
  ops.add<Sum, Mean, Prod, Max, Min, Any, All, LogSumExp, Norm, Var, Argmax, Argmin>();
}

}  // namespace detail

using detail::reduce;

Value sum(const Located& x, const ReducedAxes& axes, bool keepdim) {
  return reduce(detail::Sum(), {detail::countable(x), x.where}, axes, keepdim);
}

Value mean(const Located& x, const ReducedAxes& axes, bool keepdim) { return reduce(detail::Mean(), x, axes, keepdim); }

Value prod(const Located& x, const ReducedAxes& axes, bool keepdim) {
  return reduce(detail::Prod(), {detail::countable(x), x.where}, axes, keepdim);
}

Value max(const Located& x, const ReducedAxes& axes, bool keepdim) { return reduce(detail::Max(), x, axes, keepdim); }

Value min(const Located& x, const ReducedAxes& axes, bool keepdim) { return reduce(detail::Min(), x, axes, keepdim); }

Value logsumexp(const Located& x, const ReducedAxes& axes, bool keepdim) {
  return reduce(detail::LogSumExp(), x, axes, keepdim);
}

Value norm(const Located& x, const ReducedAxes& axes, bool keepdim) { return reduce(detail::Norm(), x, axes, keepdim); }

Value var(const Located& x, const ReducedAxes& axes, bool keepdim, double correction) {
  return reduce(detail::Var{{}, correction}, x, axes, keepdim);
}

Value any(const Located& x, const ReducedAxes& axes, bool keepdim) {
  return reduce(detail::Any(), {cast(x, boolean), x.where}, axes, keepdim);
}

Value all(const Located& x, const ReducedAxes& axes, bool keepdim) {
  return reduce(detail::All(), {cast(x, boolean), x.where}, axes, keepdim);
}

Value argmax(const Located& x, int64_t axis, bool keepdim) {
  return apply_op(detail::Argmax{{axis, keepdim}}, {x}, x.where);
}

Value argmin(const Located& x, int64_t axis, bool keepdim) {
  return apply_op(detail::Argmin{{axis, keepdim}}, {x}, x.where);
}

}  // namespace weft
