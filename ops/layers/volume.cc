#include "weft/ops/builtin.h"
#include "weft/ops/layers/pool_op.h"
#include "weft/ops/layers/window.h"

namespace weft {
namespace detail {
namespace {

/// Applies a function of batches to a batch, or to one volume.
Value to_volumes(V x, const std::function<Value(V)>& function) {
  require(x.rank() == 4 || x.rank() == 5, "takes a volume or a batch of volumes, not {}", x.type());
  return x.rank() == 5 ? function(x) : select(function(unsqueeze(x, 0)), 0, 0);
}

struct VolumeWindows {
  static constexpr OpTraits traits{.product = true};
  Sizes stride{1}, padding{0}, dilation{1}, output_padding{0};
  int64_t groups = 1;

  void fields(Fields& f) {
    f("stride", stride);
    f("padding", padding);
    f("dilation", dilation);
    f("output_padding", output_padding);
    f("groups", groups);
  }
  void resolve() {
    resolve_per_axis("stride", stride, 3, 1);
    resolve_per_axis("padding", padding, 3, 0);
    resolve_per_axis("dilation", dilation, 3, 1);
    resolve_per_axis("output_padding", output_padding, 3, 0);
  }
  Window window(V weight, int64_t axis) const {
    require(weight.rank() == 5, "the weight must have five axes, not {}", weight.type());
    return {weight.dim(2 + axis), stride[axis], dilation[axis], padding[axis], padding[axis]};
  }
};

struct Conv3d : VolumeWindows, Composed<Conv3d> {
  static constexpr auto signature = "conv3d(x, weight, bias?) -> y";

  Value decompose(V x, V weight, V bias) const {
    require(output_padding == Sizes(3, 0), "only its transpose has output_padding");
    const Windows windows{window(weight, 0), window(weight, 1), window(weight, 2)};
    require(windows[0].count(x.dim(-3)).may_reach(1) && x.dim(-4).may_equal(weight.dim(1) * groups),
            "the weight {} does not fit {}", weight.type(), x.type());
    return to_volumes(x, [&](V batch) { return convolved(batch, weight, bias, windows, groups); });
  }
};

struct Conv3dTranspose : VolumeWindows, Composed<Conv3dTranspose> {
  static constexpr auto signature = "conv3d_transpose(x, weight, bias?) -> y";

  /// Each plane gives one for each step of the weight's depth, and those that meet add up.
  Value decompose(V volumes, V weight, V bias) const {
    Window deep = window(weight, 0);
    deep.before = deep.after = 0;
    require(output_padding[0] < std::max(stride[0], dilation[0]),
            "output_padding {} must be less than the stride or the dilation", output_padding);
    const auto flat = [](const Sizes& numbers) { return HeightWidth(numbers[1], numbers[2]); };
    return to_volumes(volumes, [&](V x) {
      const Value planes =
          conv2d_transpose(flatten(transpose(x, 1, 2), 0, 1), flatten(weight, 1, 2), {},
                           {flat(stride), flat(padding), flat(output_padding), flat(dilation), groups});
      const Dim channels = weight.dim(1) * groups, depth = (x.dim(2) - 1) * deep.stride + deep.reach();
      const Value parts =
          transpose(reshape(planes, {x.dim(0), x.dim(2), channels, deep.size, planes.dim(2), planes.dim(3)}), 1, 2);
      const Value empty = zeros(x.graph(), {x.dim(0), channels, depth, planes.dim(2), planes.dim(3)}, x.dtype());
      const Value y = pad(index_add(empty, deep.places(x.graph(), depth), parts, 2), {0, 0, -padding[0], 0, 0},
                          {0, 0, output_padding[0] - padding[0], 0, 0});
      return bias.defined() ? add(y, reshaped(bias, {channels}), 1) : y;
    });
  }
};

/// Pools each plane, and then along the depth.
template <class Flat, class Windows>
struct Pool3d : Windows, Composed<Pool3d<Flat, Windows>> {
  static constexpr auto signature = std::same_as<Flat, MaxPool2d> ? "max_pool3d(x) -> y" : "avg_pool3d(x) -> y";

  void resolve() {
    if (this->stride.empty()) this->stride = this->kernel_size;
    resolve_per_axis("kernel_size", this->kernel_size, 3, 1);
    resolve_per_axis("stride", this->stride, 3, 1);
    resolve_per_axis("padding", this->padding, 3, 0);
    resolve_per_axis("dilation", this->dilation, 3, 1);
  }
  Value decompose(V volumes) const {
    Flat across{{*this}}, along = across;
    for (Sizes Pooling::*numbers : {&Pooling::kernel_size, &Pooling::stride, &Pooling::padding, &Pooling::dilation}) {
      along.*numbers = {(this->*numbers)[0], numbers == &Pooling::padding ? 0 : 1};
      (across.*numbers).erase((across.*numbers).begin());
    }
    return to_volumes(volumes, [&](V x) {
      const Value planes = apply_op(across, {flatten(x, 1, 2)});
      const Value y = apply_op(along, {reshape(planes, {x.dim(0), x.dim(1), x.dim(2), planes.dim(2) * planes.dim(3)})});
      return reshape(y, {x.dim(0), x.dim(1), y.dim(2), planes.dim(2), planes.dim(3)});
    });
  }
  Values batch(const Batch& b) const { return b.decomposed(); }
};

using MaxPool3d = Pool3d<MaxPool2d, MaxWindows>;
using AvgPool3d = Pool3d<AvgPool2d, AvgWindows>;

VolumeWindows windows_of(const Conv3dOptions& o) {
  return {o.stride.numbers, o.padding.numbers, o.dilation.numbers, o.output_padding.numbers, o.groups};
}

template <class Pool>
Value pooled(const Located& x, const DepthHeightWidth& size, const Pool3dOptions& o) {
  Pool op;
  static_cast<Pooling&>(op) = {size.numbers,      o.stride.value_or(size).numbers,
                               o.padding.numbers, o.dilation.numbers,
                               o.ceil_mode,       o.count_include_pad};
  return apply_op(op, {x}, x.where);
}

}  // namespace

Value convolved(V x, V weight, V bias, const Windows& windows, int64_t groups) {
  if (!std::ranges::all_of(windows, is_even) || (windows.size() > 2 && windows[0].before != 0)) {
    return convolved(padded(x, windows), weight, bias, unpadded(windows), groups);
  }
  if (windows.size() <= 2) {
    const FlatWindows plane(windows);
    return plane.result(
        conv2d(plane.image(x), plane.image(weight), bias, {plane.stride(), plane.padding(), plane.dilation(), groups}));
  }
  // The places of the first window join the batch, and its elements the channels.
  const Value slabs = moved_axis(gather(x, windows[0].places(x.graph(), x.dim(2)), 2), 2, 1);
  const Value y = convolved(flatten(flatten(slabs, 2, 3), 0, 1), flatten(weight, 1, 2), bias,
                            {windows.begin() + 1, windows.end()}, groups);
  return moved_axis(reshape(y, joined({x.dim(0), slabs.dim(1)}, sub_shape(y.shape(), 1, y.rank()))), 1, 2);
}

void register_volume_ops(OpRegistry& ops) { ops.add<Conv3d, Conv3dTranspose, MaxPool3d, AvgPool3d>(); }

}  // namespace detail

Value conv3d(const Operand& x, const Operand& weight, const Operand& bias, const Conv3dOptions& options) {
  return apply_to_operands(detail::Conv3d{detail::windows_of(options), {}}, {x, weight, bias});
}

Value conv3d_transpose(const Operand& x, const Operand& weight, const Operand& bias, const Conv3dOptions& options) {
  return apply_to_operands(detail::Conv3dTranspose{detail::windows_of(options), {}}, {x, weight, bias});
}

Value max_pool3d(const Located& x, const DepthHeightWidth& kernel_size, const Pool3dOptions& options) {
  return detail::pooled<detail::MaxPool3d>(x, kernel_size, options);
}

Value avg_pool3d(const Located& x, const DepthHeightWidth& kernel_size, const Pool3dOptions& options) {
  require(options.dilation.numbers == Sizes(3, 1), "avg_pool3d: it has no dilation{}", detail::at_line(x.where));
  return detail::pooled<detail::AvgPool3d>(x, kernel_size, options);
}

}  // namespace weft
