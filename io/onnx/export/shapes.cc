// Ops that make tensors of sizes, and those that move elements.
#include <algorithm>

#include "weft/io/onnx/export/lowering.h"
#include "weft/ops/create/constants_op.h"
#include "weft/ops/index/gather_op.h"
#include "weft/ops/shape/concat_op.h"
#include "weft/ops/shape/image_op.h"
#include "weft/ops/shape/pad_op.h"
#include "weft/ops/shape/pixel_shuffle_op.h"
#include "weft/ops/shape/reshape_op.h"
#include "weft/ops/shape/slice_op.h"
#include "weft/ops/shape/transpose_op.h"

namespace weft::detail::onnx {
namespace {

Value with_result_shape(S s, V x) {
  if (x.shape() == s.result().shape) return x;
  return s.emit("Reshape", {x, s.list(s.result().shape)}, {{"allowzero", int64_t{1}}});
}

Value with_axes(S s, const std::string& op, const Axes& axes) {
  return axes.empty() ? s[0] : s.emit(op, {s[0], s.list(shape_of(axes))});
}

Value permuted(S s) {
  Axes perm = s.node.op.get<Transpose>().perm;
  for (int64_t& axis : perm) axis = normalize_axis(axis, s[0].type());
  return std::ranges::is_sorted(perm) ? s[0] : s.emit("Transpose", s.inputs, {{"perm", perm}});
}

Value flipped(S s) {
  const Axes& axes = s.node.op.get<Flip>().axes;
  if (axes.empty() || s[0].rank() == 0) return s[0];
  const Value back = s.list(Shape(axes.size(), -1));
  return s.emit("Slice", {s[0], back, s.list(Shape(axes.size(), -max_elements)), s.list(shape_of(axes)), back});
}

/// Whether a named size was broadcast is known only at run time. Its axis splits into the repeats, which are summed,
/// and the size that stays.
Value summed_to(S s) {
  const Shape target = with_rank(s.result().shape, s[0].rank());
  Shape split;
  Axes summed;
  for (int64_t axis = 0; axis < s[0].rank(); ++axis) {
    const Dim size = s[0].dim(axis);
    const Dim& kept = target[axis];
    if (kept != size) summed.push_back(std::ssize(split));
    split = joined(split, kept == size || kept == 1 ? Shape{size} : Shape{size / max(kept, 1), kept});
  }
  return reshaped(cast(sum(reshaped(s[0], split), summed), s[0].dtype()), s.result().shape);
}

Value concatenated(S s) {
  Values parts = s.inputs;
  std::erase_if(parts, [&](V part) { return part.rank() != s.result().rank(); });
  return s.emit("Concat", parts, {{"axis", s.node.op.get<Concat>().axis}});
}

bool is_whole(const Slicing::Range& range, const Dim& size) { return range.count == size && range.step == 1; }

/// ONNX and Python clamp the bounds of a negative step differently, so those are taken forward and then flipped.
Value sliced(S s) {
  const std::vector<Slicing::Range> ranges = s.node.op.get<Slicing>().ranges(s[0].type());
  Shape starts, ends, axes, steps;
  Axes reversed;
  TensorType taken = s[0].type();
  for (int64_t axis = 0; axis < s[0].rank(); ++axis) {
    if (is_whole(ranges[axis], s[0].dim(axis))) continue;
    const auto& [start, count, step] = ranges[axis];
    if (step.value() < 0) reversed.push_back(axis);
    axes.emplace_back(axis);
    steps.emplace_back(std::abs(step.value()));
    starts.push_back(step.value() < 0 ? start + (count - 1) * step : start);
    ends.push_back(starts.back() + count * steps.back());
    taken.shape[axis] = count;
  }
  const Value y =
      axes.empty() ? s[0] : emit("Slice", {s[0], s.list(starts), s.list(ends), s.list(axes), s.list(steps)}, taken);
  return reshaped(flip(y, reversed), s.result().shape);
}

Value unsliced(S s) {
  const std::vector<Slicing::Range> ranges = s.node.op.get<Slicing>().ranges(s[0].type());
  Shape shape, before(ranges.size(), 0), after = before;
  for (const Slicing::Range& range : ranges) shape.push_back(range.count);
  Value y = reshaped(s[1], shape);
  for (int64_t axis = 0; axis < s[0].rank(); ++axis) {
    const auto& [start, count, step] = ranges[axis];
    if (step == 1) {
      before[axis] = max(start, 0);
      after[axis] = s[0].dim(axis) - count - before[axis];
    } else {
      shape[axis] = s[0].dim(axis);
      y = index_add(zeros(s.graph, shape, y.dtype()), arange(s.graph, count) * step + start, y, axis);
    }
  }
  return reshaped(pad(y, before, after), s.result().shape);
}

Value padded_with_constant(S s) {
  const auto& pad = s.node.op.get<Pad>();
  const Shape margins = joined(pad.before, pad.after);
  if (margins == Shape(margins.size(), 0)) return s[0];
  if (pad.options.mode != PadMode::constant) return {};
  const Value filling = s.graph.constant(Tensor::full(s[0].dtype(), {}, pad.options.value));
  return s.emit("Pad", {s[0], s.list(margins), filling});
}

Value shuffled(S s) {
  const auto& [factor, format] = s.node.op.get<PixelRearrangement>();
  const auto [n, c, h, w] = image_dims(s.result(), format);
  const Value x = to_nchw(s[0], format);
  const Value y =
      x.dtype() == f32
          ? emit("DepthToSpace", {x}, {f32, {n, c, h, w}}, {{"blocksize", factor}, {"mode", std::string("CRD")}})
          : transpose(reshape(x, {n, c, factor, factor, x.dim(2), x.dim(3)}), {0, 1, 4, 2, 5, 3});
  return from_nchw(reshaped(y, {n, c, h, w}), s[0].rank(), format);
}

Value unshuffled(S s) {
  const auto& [factor, format] = s.node.op.get<PixelRearrangement>();
  const auto [n, c, h, w] = image_dims(s.result(), format);
  const Value x = to_nchw(s[0], format), blocks = reshape(x, {n, x.dim(1), h, factor, w, factor});
  return from_nchw(reshape(transpose(blocks, {0, 1, 3, 5, 2, 4}), {n, c, h, w}), s[0].rank(), format);
}

int64_t indexed_axis(S s) { return normalize_axis(s.node.op.get<Indexing>().axis, s[0].type()); }

Value scattered(S s, V index, V values, const std::string& reduction = "add") {
  return s.emit("ScatterElements", {s[0], index, values}, {{"axis", indexed_axis(s)}, {"reduction", reduction}});
}

Value rows_scattered(S s, const std::string& reduction) {
  const int64_t axis = indexed_axis(s);
  Shape shape = s[0].shape();
  shape[axis] = s[1].type().count();
  const Value index = reshaped(s[1], joined({shape[axis]}, Shape(s[0].rank() - axis - 1, 1)));
  return scattered(s, broadcast_to(index, shape), reshaped(s[2], shape), reduction);
}

Value counted(S s) {
  const Value end = size_value(s.graph, s.result().dim(0));
  return s.emit("Range", {zeros(s.graph, {}, i64), end, ones(s.graph, {}, i64)});
}

Value size_as_value(S s) {
  const auto size = s.node.op.get<SizeValue>().size;
  return size.is_constant() ? Value() : cast(squeeze(s.list({size})), s.result().dtype);
}

}  // namespace

void add_shapes(Rules& rules) {
  rules.add("iota", counted);
  rules.add("size_value", size_as_value);
  for (const char* op : {"reshape", "flatten"}) rules.add(op, [](S s) { return with_result_shape(s, s[0]); });
  for (const char* op : {"reshape_grad", "flatten_grad", "squeeze_grad", "unsqueeze_grad"}) {
    rules.add(op, [](S s) { return with_result_shape(s, s[1]); });
  }
  rules.add("squeeze", [](S s) { return with_axes(s, "Squeeze", s.node.op.get<Squeeze>().axes); });
  rules.add("unsqueeze", [](S s) { return with_axes(s, "Unsqueeze", s.node.op.get<Unsqueeze>().axes); });
  rules.add("transpose", permuted);
  rules.add("flip", flipped);
  rules.add("broadcast_to", [](S s) { return s.emit("Expand", {s[0], s.list(s.result().shape)}); });
  rules.add("sum_to", summed_to);
  rules.add("concat", concatenated);
  rules.add("slice", sliced);
  rules.add("slice_grad", unsliced);
  rules.add_widening("pad", padded_with_constant);
  rules.add("pixel_shuffle", shuffled);
  rules.add("pixel_shuffle_grad", unshuffled);
  rules.add("pixel_unshuffle", unshuffled);
  rules.add("gather", [](S s) { return s.emit("Gather", s.inputs, {{"axis", indexed_axis(s)}}); });
  rules.add("take_along_axis", [](S s) { return s.emit("GatherElements", s.inputs, {{"axis", indexed_axis(s)}}); });
  rules.add_widening("add_along_axis", [](S s) { return scattered(s, s[1], s[2]); });
  rules.add_widening("index_add", [](S s) { return rows_scattered(s, "add"); });
  rules.add_widening("index_max", [](S s) { return rows_scattered(s, "max"); });
}

}  // namespace weft::detail::onnx
