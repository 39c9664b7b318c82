#include <algorithm>

#include "weft/ops/builtin.h"
#include "weft/ops/reduce/reduce_op.h"
#include "weft/ops/shape/slice_op.h"

namespace weft {
namespace detail {
namespace {

/// A bound as a place on an axis of `size`, clamped to [lowest, highest].
Dim clamped(const Dim& bound, const Dim& size, const Dim& lowest, const Dim& highest) {
  if (bound.is_constant() && bound.value() >= max_elements) return highest;
  if (bound.is_constant() && bound.value() < -max_elements) return lowest;
  const Dim is_negative = min(max(-bound, 0), 1);
  if (is_negative == 0) return min(bound, highest);
  if (is_negative == 1) return max(bound + size, lowest);
  return min(max(bound + is_negative * size, lowest), highest);
}

Slicing::Range range_of(const Dim& start, const Dim& end, int64_t step, const Dim& size) {
  require(step != 0, "a step is 0");
  step = std::clamp(step, -max_elements, max_elements);
  const Dim lowest = step > 0 ? 0 : -1, highest = size + lowest;
  const Dim first = clamped(start, size, lowest, highest), stop = clamped(end, size, lowest, highest);
  const Dim count = max(((step > 0 ? stop - first : first - stop) + std::abs(step) - 1) / std::abs(step), 0);
  return {first, count, count.may_reach(2) ? step : 1};
}

}  // namespace

std::vector<Slicing::Range> Slicing::ranges(const TensorType& x) const {
  const size_t count = axes.size();
  require(starts.size() == count && ends.size() == count && (steps.empty() || steps.size() == count) &&
              (infer_flags.empty() || infer_flags.size() == count),
          "the axes {} need one each of starts {}, ends {}, steps {} and infer_flags {}", axes, starts, ends, steps,
          infer_flags);
  std::vector<Range> taken;
  for (const Dim& size : x.shape) taken.push_back({0, size, 1});
  for (size_t k = 0; k < count; ++k) {
    Range& outer = taken[normalize_axis(axes[k], x)];
    const Range inner = range_of(starts[k], ends[k], steps.empty() ? 1 : steps[k], outer.count);
    outer = {outer.start + inner.start * outer.step, inner.count, outer.step * inner.step};
    if (!infer_flags.empty() && !infer_flags[k].is_constant()) outer.count = deferred(outer.count);
  }
  return taken;
}

TensorType Slicing::sliced(const TensorType& x) const {
  TensorType y{x.dtype, {}};
  for (const Range& range : ranges(x)) y.shape.push_back(range.count);
  for (const int64_t axis : decrease_axis) {
    require(y.dim(axis).may_equal(1), "axis {} is decreased, but the slice of {} is {}", axis, x, y);
  }
  return Reduction{decrease_axis}.result(y, false);
}

void register_slice_ops(OpRegistry& ops) { ops.add<Slice, SliceGrad>(); }

}  // namespace detail

Value slice(const Located& x, const SliceBounds& bounds) { return apply_op(detail::Slice{{bounds}}, {x}, x.where); }

Value slice(const Located& x, const std::optional<Dim>& start, const std::optional<Dim>& end, SliceOptions options) {
  const Dim first = start.value_or(options.step > 0 ? 0 : -1);
  const Dim stop = end.value_or(options.step > 0 ? max_elements : -max_elements - 1);
  return slice(x, {.axes = {options.axis}, .starts = {first}, .ends = {stop}, .steps = {options.step}});
}

Value select(const Located& x, int64_t axis, const Dim& index) {
  // The end after the index -1 is not 0, but the end of the axis.
  const Dim is_last = 1 - min(max(index + 1, -index - 1), 1);
  return slice(
      x, {.axes = {axis}, .starts = {index}, .ends = {index + 1 + is_last * max_elements}, .decrease_axis = {axis}});
}

}  // namespace weft
