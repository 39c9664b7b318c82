#include "weft/ops/builtin.h"
#include "weft/ops/reduce/reduce_op.h"

namespace weft {
namespace detail {
namespace {

struct Mean : ReductionOf<inexacts> {
  static constexpr auto signature = "mean(x) -> y";

  Value decompose(V x) const { return sum(x, gone(x), keepdim) / count(x.type()); }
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

struct Var : ReductionOf<inexacts> {
  static constexpr auto signature = "var(x) -> y";
  double correction = 1;

  void fields(Fields& f) {
    Reduction::fields(f);
    f("correction", correction);
  }
  Value decompose(V x) const {
    // It is centred twice, as rounding a large mean leaves an offset.
    const Value rough = x - stop_gradient(mean(x, gone(x), true)), deviation = rough - mean(rough, gone(x), true);
    const Value squares = sum(real(deviation * conj(deviation)), gone(x), keepdim);
    return cast(squares / relu(size_value(x.graph(), count(x.type()), squares.dtype()) - correction), x.dtype());
  }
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

Value countable(const Located& x) { return x.dtype() < i32 ? cast(x, i64) : Value(x); }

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
