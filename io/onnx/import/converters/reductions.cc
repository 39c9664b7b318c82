#include "weft/io/onnx/import/call.h"
#include "weft/ops/reduce/reduce_op.h"

namespace weft::detail::onnx {
namespace {

using Reducer = Value (*)(const Located& x, const ReducedAxes& axes, bool keepdim);
using R = const ReducedAxes&;

Value reduced(C c, Reducer reduce) {
  const Axes axes = c.integers("axes", 1);
  const bool keepdim = c.flag("keepdims", true), none_means_none = c.flag("noop_with_empty_axes");
  return cast(reduce(c[0], axes.empty() && !none_means_none ? ReducedAxes() : ReducedAxes(axes), keepdim),
              c[0].dtype());
}

template <Reducer reduce>
Value reduction(C c) {
  return reduced(c, reduce);
}

/// For a reduction that has fractions on its way.
template <Reducer reduce>
Value in_floats(const Located& x, R axes, bool keepdim) {
  return cast(reduce(is_inexact(x.dtype()) ? Value(x) : cast(x, f64), axes, keepdim), x.dtype());
}

/// That of no elements is the opposite extreme.
template <class Extreme>
Value extreme(const Located& x, R axes, bool keepdim) {
  return apply_op(Extreme{{{{axes.listed, keepdim}}, true}}, {x});
}

Value sum_of_magnitudes(const Located& x, R axes, bool keepdim) { return sum(abs(x), axes, keepdim); }
Value sum_of_squares(const Located& x, R axes, bool keepdim) { return sum(square(x), axes, keepdim); }
Value log_of_sum(const Located& x, R axes, bool keepdim) { return log(sum(x, axes, keepdim)); }

template <Value (*first_extreme)(const Located&, int64_t, bool)>
Value extreme_position(C c) {
  const int64_t axis = c.integer("axis", 0);
  const bool keepdim = c.flag("keepdims", true);
  if (!c.flag("select_last_index")) return first_extreme(c[0], axis, keepdim);
  return (c[0].dim(axis) - 1) - first_extreme(flip(c[0], {axis}), axis, keepdim);
}

template <Value (*running)(const Located&, int64_t), int start>
Value accumulated(C c) {
  const int64_t axis = normalize_axis(c.tensor(1).item<int64_t>(), c[0].type());
  const bool reverse = c.flag("reverse");
  Value x = reverse ? flip(c[0], {axis}) : c[0];
  if (c.flag("exclusive")) {
    Shape before(x.rank(), 0), after = before;
    before[axis] = 1;
    x = reshaped(slice(pad(x, before, after, {.value = start}), 0, -1, {.axis = axis}), x.shape());
  }
  return cast(reverse ? flip(running(x, axis), {axis}) : running(x, axis), x.dtype());
}

Value hardmax(const Located& x, int64_t axis) {
  return cast(argmax(x, axis, true) == along(arange(x.graph(), x.dim(axis)), axis, x.rank()), x.dtype());
}

/// Before opset 13 a row was made of all axes from `axis` on.
template <Value (*function)(const Located&, int64_t)>
Value along_rows(C c) {
  V x = c[0];
  const int64_t axis = normalize_axis(c.integer("axis", c.opset() < 13 ? 1 : -1), x.type());
  if (c.opset() >= 13 || axis == x.rank() - 1) return function(x, axis);
  return reshape(function(flatten(x, axis), axis), x.shape());
}

Axes spatial_axes(C c) {
  require(c[0].rank() >= 2, "takes [batch, channels, ...], not {}", c[0].type());
  return axis_range(2, c[0].rank());
}

}  // namespace

Value lp_norm(V x, int64_t p, const Axes& axes, bool keepdim) {
  require(p > 0, "p must be positive, not {}", p);
  if (p <= 2) return p == 1 ? sum(abs(x), axes, keepdim) : norm(x, axes, keepdim);
  // In units of the largest magnitude the powers cannot overflow, and the root has a slope.
  const Value largest = stop_gradient(max(abs(x), axes, true)), is_plain = isfinite(largest) && largest > 0;
  const Value total = sum(pow(where(is_plain, abs(x), 1) / where(is_plain, largest, 1), p), axes, true);
  return sum(largest * pow(total, 1 / static_cast<double>(p)), axes, keepdim);
}

void add_reductions(Converters& table) {
  table.add("ReduceSum", reduction<sum>);
  table.add("ReduceProd", reduction<prod>);
  table.add("ReduceMax", reduction<extreme<Max>>);
  table.add("ReduceMin", reduction<extreme<Min>>);
  table.add("ReduceMean", reduction<in_floats<mean>>);
  table.add("ReduceL1", reduction<sum_of_magnitudes>);
  table.add("ReduceL2", reduction<in_floats<norm>>);
  table.add_composed("ReduceSumSquare", reduction<sum_of_squares>);
  table.add_composed("ReduceLogSum", reduction<in_floats<log_of_sum>>);
  table.add("ReduceLogSumExp", reduction<in_floats<logsumexp>>);
  table.add("ArgMax", extreme_position<argmax>);
  table.add("ArgMin", extreme_position<argmin>);
  table.add("CumSum", accumulated<cumsum, 0>);
  table.add("CumProd", accumulated<cumprod, 1>);
  table.add("LogCumSumExp", [](C c) { return logcumsumexp(c[0], c.integer("axis", 0)); });
  table.add("Softmax", along_rows<softmax>);
  table.add("LogSoftmax", along_rows<log_softmax>);
  table.add("Hardmax", along_rows<hardmax>);
  table.add("GlobalAveragePool", [](C c) { return mean(c[0], spatial_axes(c), true); });
  table.add("GlobalMaxPool", [](C c) { return max(c[0], spatial_axes(c), true); });
  table.add_composed("GlobalLpPool", [](C c) { return lp_norm(c[0], c.integer("p", 2), spatial_axes(c), true); });
}

}  // namespace weft::detail::onnx
