#include "weft/backends/movement.h"

#include "weft/backends/loops/nest.h"
#include "weft/core/tensor/strides.h"
#include "weft/ops/checks.h"
#include "weft/ops/shape/concat_op.h"
#include "weft/ops/shape/pixel_shuffle_op.h"
#include "weft/ops/shape/slice_op.h"
#include "weft/ops/shape/transpose_op.h"

namespace weft::detail {
namespace {

std::optional<View> reshape_view(const Op& /*op*/, const Array& x, const Sizes& sizes) {
  const std::optional<Strides> strides = reshaped_strides(x.sizes, x.strides, sizes);
  return strides ? std::optional(View{*strides}) : std::nullopt;
}

std::optional<View> transpose_view(const Op& op, const Array& x, const Sizes& /*sizes*/) {
  View view;
  for (const int64_t axis : op.get<Transpose>().perm) view.strides.push_back(x.strides[axis]);
  return view;
}

std::optional<View> flip_view(const Op& op, const Array& x, const Sizes& /*sizes*/) {
  View view{x.strides};
  for (const int64_t axis : op.get<Flip>().axes) {
    view.offset += (x.sizes[axis] - 1) * x.strides[axis];
    view.strides[axis] = -x.strides[axis];
  }
  return view;
}

std::optional<View> broadcast_view(const Op& /*op*/, const Array& x, const Sizes& sizes) {
  return View{broadcast_strides(x.sizes, x.strides, std::ssize(sizes))};
}

/// The part of `x` that a slice op, or its grad op, covers. It has the axes of the slice.
std::optional<View> slice_view(const Op& op, const Array& x, const Sizes& /*sizes*/) {
  const auto& slicing = op.get<Slicing>();
  const std::vector<Slicing::Range> ranges = slicing.ranges(type_of(x));
  const std::vector<bool> decreased = axis_mask(slicing.decrease_axis, type_of(x));
  View view;
  for (size_t axis = 0; axis < ranges.size(); ++axis) {
    view.offset += ranges[axis].start.value() * x.strides[axis];
    if (!decreased[axis]) view.strides.push_back(ranges[axis].step.value() * x.strides[axis]);
  }
  return view;
}

Movement plan_copy(const KernelSetup& setup) {
  return {{{0, setup.inputs[0].sizes, {setup.inputs[0].strides}, {setup.outputs[0].strides}}}};
}

/// The grad ops' data is their last input, as the forward ops' is.
Movement plan_reshape(const KernelSetup& setup) {
  const Array& x = setup.inputs.back();
  return {{{setup.inputs.size() - 1, x.sizes, {x.strides}, {row_major_strides(x.sizes)}}}};
}

template <auto view>
Movement plan_view(const KernelSetup& setup) {
  const Array& y = setup.outputs[0];
  return {{{0, y.sizes, view(setup.op, setup.inputs[0], y.sizes).value(), {y.strides}}}};
}

/// Moves that are alike, and fill the output in evenly spaced parts, are one nest.
template <auto plan>
Nest moved_nest(const KernelSetup& setup) {
  constexpr size_t max_parts = 16;
  const auto [moves, zeroes_first] = plan(setup);
  if (zeroes_first || moves.empty() || moves.size() > max_parts) return {};
  Nest nest{moves[0].sizes};
  ArrayAccess parts = nest.access(0, setup.outputs[0].dtype, moves[0].to.strides);
  parts.length = std::ssize(moves);
  parts.step = moves.size() > 1 ? moves[1].to.offset : 0;
  for (int64_t k = 0; k < parts.length; ++k) {
    if (moves[k].sizes != nest.sizes) return {};
    ArrayAccess from = nest.access(moves[k].input, parts.dtype, moves[k].from.strides);
    from.offset = moves[k].from.offset;
    nest.store(parts, nest.load(from)).number = k;
  }
  return nest;
}

template <auto plan>
MovementKernel moving(const char* name, KernelTraits traits = {}) {
  traits.nest = moved_nest<plan>;
  return {name, plan, traits};
}

template <auto view>
MovementKernel viewing(const char* name) {
  return moving<plan_view<view>>(name, {.view = view});
}

Movement plan_slice_grad(const KernelSetup& setup) {
  const Array& dout = setup.inputs[1];
  return {{{1, dout.sizes, {dout.strides}, slice_view(setup.op, setup.outputs[0], dout.sizes).value()}}, true};
}

Movement plan_concat(const KernelSetup& setup) {
  const Array& y = setup.outputs[0];
  const int64_t axis = normalize_axis(setup.op.get<Concat>().axis, type_of(y));
  Movement movement;
  int64_t start = 0;
  for (size_t i = 0; i < setup.inputs.size(); ++i) {
    const Array& part = setup.inputs[i];
    if (part.count() == 0) continue;
    movement.moves.push_back({i, part.sizes, {part.strides}, {y.strides, start * y.strides[axis]}});
    start += part.sizes[axis];
  }
  return movement;
}

/// One number for each axis of an image, in the order n, c, h, w.
std::array<int64_t, 4> in_nchw_order(Sizes numbers, DataFormat format) {
  if (numbers.size() == 3) numbers.insert(numbers.begin(), 1);
  if (format == DataFormat::nhwc) return {numbers[0], numbers[3], numbers[1], numbers[2]};
  return {numbers[0], numbers[1], numbers[2], numbers[3]};
}

/// The move from the image with many channels to the one with many pixels, over the axes (n, c, h, i, w, j).
Move shuffle_move(const PixelRearrangement& op, const Array& deep, const Array& wide) {
  const int64_t r = op.factor;
  const auto [n, c, h, w] = in_nchw_order(deep.sizes, op.format);
  const auto from = in_nchw_order(deep.strides, op.format), to = in_nchw_order(wide.strides, op.format);
  return {0,
          {n, c / (r * r), h, r, w, r},
          {{from[0], from[1] * r * r, from[2], from[1] * r, from[3], from[1]}},
          {{to[0], to[1], to[2] * r, to[2], to[3] * r, to[3]}}};
}

Movement plan_shuffle(const KernelSetup& setup) {
  return {{shuffle_move(setup.op.get<PixelRearrangement>(), setup.inputs[0], setup.outputs[0])}};
}

Movement plan_unshuffle(const KernelSetup& setup) {
  Move move = shuffle_move(setup.op.get<PixelRearrangement>(), setup.outputs[0], setup.inputs[0]);
  std::swap(move.from, move.to);
  return {{move}};
}

}  // namespace

const std::vector<MovementKernel>& movement_kernels() {
  static const std::vector<MovementKernel> kernels = [] {
    std::vector<MovementKernel> list{moving<plan_copy>("copy"),
                                     viewing<transpose_view>("transpose"),
                                     viewing<flip_view>("flip"),
                                     viewing<broadcast_view>("broadcast_to"),
                                     viewing<slice_view>("slice"),
                                     {"slice_grad", plan_slice_grad, {.keeps_order = true}},
                                     moving<plan_concat>("concat", {.keeps_order = true}),
                                     {"pixel_shuffle", plan_shuffle},
                                     {"pixel_unshuffle", plan_unshuffle},
                                     {"pixel_shuffle_grad", plan_unshuffle}};
    for (const char* name : {"reshape", "reshape_grad", "flatten", "flatten_with_xshape", "flatten_grad", "squeeze",
                             "squeeze_grad", "unsqueeze", "unsqueeze_grad"}) {
      list.push_back(moving<plan_reshape>(name, {.view = reshape_view}));
    }
    return list;
  }();
  return kernels;
}

}  // namespace weft::detail
