// Ops that make tensors, and those that only rearrange elements.
#include <algorithm>
#include <cmath>

#include "weft/io/onnx/import/call.h"
#include "weft/ops/shape/image_op.h"

namespace weft::detail::onnx {
namespace {

Value constant(C c) {
  if (const auto* one = c.find<double>("value_float")) return full(c.graph(), {}, *one, f32);
  if (const auto* one = c.find<int64_t>("value_int")) return full(c.graph(), {}, *one, i64);
  if (const auto* list = c.find<Sizes>("value_ints")) return c.graph().constant(Tensor::from(*list));
  if (const auto* list = c.find<std::vector<double>>("value_floats"))
    return c.graph().constant(Tensor::from(*list).to(f32));
  return c.graph().constant(c.get<Tensor>("value"));
}

/// A list of sizes for which -1 has no meaning.
Shape plain_sizes(C c, size_t position) {
  Shape sizes = c.sizes(position);
  check_limits({f32, sizes});
  return sizes;
}

Value constant_of_shape(C c) {
  const auto* value = c.find<Tensor>("value");
  return broadcast_to(c.graph().constant(value != nullptr ? value->reshaped({}) : Tensor(f32, {})), plain_sizes(c, 0));
}

Value range_of_numbers(C c) {
  c.ignore("stash_type");
  const DType dtype = c[0].dtype();
  const Tensor step = c.tensor(2);
  const auto delta = step.item<double>();
  const std::optional<Tensor> start = c.known(c[0]), limit = c.known(c[1]);
  require(delta != 0, "its step is 0");
  if (is_float(dtype) && start && limit) {
    const double count = std::ceil((limit->item<double>() - start->item<double>()) / delta);
    return as_scalar(c[0]) + arange(c.graph(), Scalar::truncated(count), dtype) * delta;
  }
  const auto bound = [&](size_t position, const std::optional<Tensor>& number) {
    const Shape sizes = c.sizes(position);
    const bool is_whole = !is_float(dtype) || !number || number->item<double>() == std::floor(number->item<double>());
    require(sizes.size() == 1 && is_whole && delta == std::floor(delta),
            "over a named size it takes single whole numbers");
    return sizes[0];
  };
  return arange(c.graph(), bound(0, start), bound(1, limit), step.item<int64_t>(), dtype);
}

/// Each element's column less its row.
Value diagonal_of(V x) { return arange(x.graph(), x.dim(-1)) - unsqueeze(arange(x.graph(), x.dim(-2)), {1}); }

Value triangle(C c) {
  const Value limit = c.has(1) ? as_scalar(c[1]) : zeros(c.graph(), {}, i64);
  return where(c.flag("upper", true) ? diagonal_of(c[0]) >= limit : diagonal_of(c[0]) <= limit, c[0], 0);
}

Value drawn(C c, bool normal, const TensorType& like) {
  c.ignore("seed");
  const DType dtype = c.dtype("dtype", like.dtype);
  const DType wide = is_half(dtype) ? f32 : dtype;
  if (normal) {
    return cast(c.real("mean", 0) + c.real("scale", 1) * random_normal(c.graph(), c.rng(), like.shape, wide), dtype);
  }
  const double low = c.real("low", 0);
  const Value share = cast(random_uniform(c.graph(), c.rng(), like.shape, dtype), wide);
  return cast(low + (c.real("high", 1) - low) * share, dtype);
}

Value bernoulli(C c) {
  c.ignore("seed");
  const Value chance = widened(c[0]);
  return cast(random_uniform(c.graph(), c.rng(), chance.shape(), chance.dtype()) < chance,
              c.dtype("dtype", c[0].dtype()));
}

Value shape(C c) {
  const int64_t rank = c[0].rank();
  const auto bound = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
  Values sizes;
  for (int64_t axis = bound(c.integer("start", 0)), end = bound(c.integer("end", rank)); axis < end; ++axis) {
    sizes.push_back(size_value(c.graph(), c[0].dim(axis)));
  }
  return sizes.empty() ? zeros(c.graph(), {0}, i64) : stack(sizes);
}

Value reshape_to(C c) {
  require(c.has(1) || c.find<Sizes>("shape") != nullptr, "it has no shape");
  Shape shape = c.sizes("shape", 1);
  const bool zero_copies = !c.flag("allowzero");
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (zero_copies && shape[axis] == 0) shape[axis] = c[0].dim(axis);
  }
  return reshaped(c[0], c.following_batch(c[0], shape));
}

Value flatten_at(C c) {
  const int64_t given = c.integer("axis", 1), rank = c[0].rank();
  const int64_t axis = given == rank ? rank : normalize_axis(given, c[0].type());
  return reshaped(c[0], {product(sub_shape(c[0].shape(), 0, axis)), product(sub_shape(c[0].shape(), axis, rank))});
}

Value squeeze_axes(C c) {
  const Axes axes = c.integers("axes", 1);
  for (const int64_t axis : axes)
    require(c[0].dim(axis).may_equal(1), "axis {} of {} does not have size 1", axis, c[0].type());
  Dim ones = 0;
  for (const Dim& size : axes.empty() ? c[0].shape() : Shape()) {
    if (!size.is_constant() && size.may_equal(1)) ones = ones + 1 - is_nonzero(size - 1);
  }
  const std::string problem = message(
      "without axes, Squeeze of {} would lose a named size that is 1, but ranks are fixed as a model is loaded. Give "
      "that size as 1 in the input's shape",
      c[0].type());
  return c.requiring_zero(ones, problem, squeeze(c[0], axes));
}

Value permute(C c) {
  Axes reversed = axis_range(0, c[0].rank());
  std::ranges::reverse(reversed);
  const auto* perm = c.find<Sizes>("perm");
  return transpose(c[0], perm != nullptr ? *perm : reversed);
}

Values split_parts(C c) {
  const int64_t axis = c.integer("axis", 0);
  const auto count = static_cast<int64_t>(c.output_count());
  require(count > 0 && c.integer("num_outputs", count) == count, "num_outputs is not the number of its outputs");
  Shape sections = c.sizes("split", 1);
  if (sections.empty()) {
    sections.assign(count, (c[0].dim(axis) + count - 1) / count);
    sections.back() = c[0].dim(axis) - sections[0] * (count - 1);
  }
  return split(c[0], sections, axis);
}

Value slice_of(C c) {
  SliceBounds bounds{c.integers("axes", 3), c.sizes("starts", 1), c.sizes("ends", 2), c.integers("steps", 4)};
  if (bounds.axes.empty()) bounds.axes = axis_range(0, std::ssize(bounds.starts));
  // Going backward from before the first element, ONNX takes that element and Python none.
  for (size_t k = 0; k < std::min({bounds.steps.size(), bounds.starts.size(), bounds.axes.size()}); ++k) {
    Dim& start = bounds.starts[k];
    if (bounds.steps[k] < 0 && start.is_constant() && start.value() < -1) {
      start = max(std::max(start.value(), -max_elements), -c[0].dim(bounds.axes[k]));
    }
  }
  return slice(c[0], bounds);
}

Value expand_to(C c) {
  const TensorType wanted{c[0].dtype(), plain_sizes(c, 1)};
  return broadcast_to(c[0], broadcast_shapes(c[0].shape(), wanted.shape, c[0].type(), wanted));
}

Value tile_by(C c) {
  Shape repeats = c.sizes(1);
  if (c.opset() < 6) {
    require(repeats.size() == 1, "it takes one number of tiles, not {}", repeats);
    const Dim count = std::exchange(repeats, Shape(c[0].rank(), 1))[0];
    repeats[normalize_axis(c.tensor(2).item<int64_t>(), c[0].type())] = count;
  }
  require(std::ssize(repeats) == c[0].rank(), "the repeats {} do not fit {}", repeats, c[0].type());
  return tile(c[0], repeats);
}

Value pad_margins(C c) {
  V x = c[0];
  const Shape pads = c.sizes(c.opset() == 1 ? "paddings" : "pads", 1);
  const Axes axes = c.has(3) ? c.integers("axes", 3) : axis_range(0, x.rank());
  require(pads.size() == 2 * axes.size(), "the pads {} do not fit the axes {}", pads, axes);
  Shape before(x.rank(), 0), after = before;
  for (size_t k = 0; k < axes.size(); ++k) {
    before[normalize_axis(axes[k], x.type())] = pads[k];
    after[normalize_axis(axes[k], x.type())] = pads[k + axes.size()];
  }
  const std::string_view mode = c.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const double value = c.real("value", 0);
  if (mode != "constant") {
    return pad(x, before, after,
               {mode == "reflect" ? PadMode::reflect
                : mode == "edge"  ? PadMode::replicate
                                  : PadMode::circular});
  }
  if (!c.has(2)) return pad(x, before, after, {.value = value});
  if (const std::optional<Tensor> known = c.known(as_scalar(c[2])))
    return pad(x, before, after, {.value = known->at(0)});
  return where(pad(ones(c.graph(), x.shape(), boolean), before, after), pad(x, before, after), as_scalar(c[2]));
}

Value centred_to(C c) {
  const Shape sizes = plain_sizes(c, 1);
  const Axes axes = c.find<Sizes>("axes") != nullptr ? c.get<Sizes>("axes") : axis_range(0, c[0].rank());
  require(sizes.size() == axes.size(), "the shape {} does not fit the axes {}", sizes, axes);
  Shape before(c[0].rank(), 0), after = before;
  for (size_t k = 0; k < axes.size(); ++k) {
    const int64_t axis = normalize_axis(axes[k], c[0].type());
    const Dim growth = sizes[k] - c[0].dim(axis);
    before[axis] = max(growth, 0) / 2 - max(-growth, 0) / 2;
    after[axis] = growth - before[axis];
  }
  return pad(c[0], before, after);
}

Value depth_to_space(C c) {
  const auto block = c.get<int64_t>("blocksize");
  if (c.choice("mode", {"DCR", "CRD"}) == "CRD") return pixel_shuffle(c[0], block);
  const auto [n, channels, h, w] = image_dims(c[0].type(), DataFormat::nchw);
  const Dim area = Dim(block) * block;
  return pixel_shuffle(reshape(moved_axis(reshape(c[0], {n, area, channels / area, h, w}), 1, 2), c[0].shape()), block);
}

Value space_to_depth(C c) {
  const auto block = c.get<int64_t>("blocksize");
  Value packed = pixel_unshuffle(c[0], block);
  if (c.choice("mode", {"DCR", "CRD"}) == "CRD") return packed;
  const auto [n, channels, h, w] = image_dims(packed.type(), DataFormat::nchw);
  return reshape(moved_axis(reshape(packed, {n, c[0].dim(-3), block * block, h, w}), 1, 2), packed.shape());
}

}  // namespace

void add_shapes(Converters& table) {
  table.add("Constant", constant);
  table.add("ConstantOfShape", constant_of_shape);
  table.add_composed("Range", range_of_numbers);
  table.add("EyeLike",
            [](C c) { return cast(diagonal_of(c[0]) == c.integer("k", 0), c.dtype("dtype", c[0].dtype())); });
  table.add("RandomNormal", [](C c) { return drawn(c, true, {f32, shape_of(c.get<Sizes>("shape"))}); });
  table.add("RandomUniform", [](C c) { return drawn(c, false, {f32, shape_of(c.get<Sizes>("shape"))}); });
  table.add("RandomNormalLike", [](C c) { return drawn(c, true, c[0].type()); });
  table.add("RandomUniformLike", [](C c) { return drawn(c, false, c[0].type()); });
  table.add("Bernoulli", bernoulli);
  table.add("Shape", shape);
  table.add("Size", [](C c) { return size_value(c.graph(), c[0].type().count()); });
  table.add("Reshape", reshape_to);
  table.add("Flatten", flatten_at);
  table.add("Squeeze", squeeze_axes);
  table.add("Unsqueeze", [](C c) { return unsqueeze(c[0], c.integers("axes", 1)); });
  table.add("Transpose", permute);
  table.add("Concat", [](C c) { return concat(c.inputs(), c.integer("axis", 1)); });
  table.add("Split", split_parts);
  table.add("Slice", slice_of);
  table.add("Expand", expand_to);
  table.add("Tile", tile_by);
  table.add("Pad", pad_margins);
  table.add("CenterCropPad", centred_to);
  table.add("Trilu", triangle);
  table.add("DepthToSpace", depth_to_space);
  table.add("SpaceToDepth", space_to_depth);
}

}  // namespace weft::detail::onnx
