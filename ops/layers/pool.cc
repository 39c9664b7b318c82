#include "weft/ops/builtin.h"
#include "weft/ops/layers/pool_op.h"

namespace weft {
namespace detail {

void Pooling::resolve() {
  if (stride.empty()) stride = kernel_size;
  resolve_per_axis("kernel_size", kernel_size, 2, 1);
  resolve_per_axis("stride", stride, 2, 1);
  resolve_per_axis("padding", padding, 2, 0);
  resolve_per_axis("dilation", dilation, 2, 1);
  require(padding[0] <= kernel_size[0] / 2 && padding[1] <= kernel_size[1] / 2,
          "the padding {} is more than half the kernel size {}", padding, kernel_size);
}

TensorType Pooling::result(const TensorType& x) const {
  require_kind(x, floats);
  std::array<Dim, 4> dims = image_dims(x, format);
  for (int k = 0; k < 2; ++k) {
    const Dim& size = dims[2 + k];
    const Dim room = size + 2 * padding[k] - (kernel_size[k] - 1) * dilation[k] - 1 + (ceil_mode ? stride[k] - 1 : 0);
    require(size.may_reach(1) && room.may_reach(0), "a window of {} does not fit into {} with padding {}", kernel_size,
            x, padding);
    // No window may start in the padding at the end.
    dims[2 + k] = (ceil_mode ? min(room, size + padding[k] - 1) : room) / stride[k] + 1;
  }
  return image_like(x, format, dims);
}

namespace {

template <class T, class Options>
T pooling_of(HeightWidth kernel_size, const Options& options) {
  T op{};
  op.kernel_size = listed(kernel_size);
  op.stride = listed(options.stride.value_or(kernel_size));
  op.padding = listed(options.padding);
  op.ceil_mode = options.ceil_mode;
  op.format = options.data_format;
  return op;
}

}  // namespace

Gradients MaxPool2dGrad::gradient(const Backward& b) const {
  return {{}, apply_op(MaxPool2dSelect{*this}, {b.input(), b.dout()})};
}

Gradients AvgPool2dGrad::gradient(const Backward& b) const { return {{}, apply_op(AvgPool2d{{*this}}, {b.dout()})}; }

void register_pool_ops(OpRegistry& ops) {
  ops.add<MaxPool2d, MaxPool2dGrad, MaxPool2dSelect, AvgPool2d, AvgPool2dGrad>();
}

}  // namespace detail

Value max_pool2d(const Located& x, HeightWidth kernel_size, const MaxPoolOptions& options) {
  auto op = detail::pooling_of<detail::MaxPool2d>(kernel_size, options);
  op.dilation = detail::listed(options.dilation);
  return apply_op(op, {x}, x.where);
}

Value avg_pool2d(const Located& x, HeightWidth kernel_size, const AvgPoolOptions& options) {
  auto op = detail::pooling_of<detail::AvgPool2d>(kernel_size, options);
  op.count_include_pad = options.count_include_pad;
  return apply_op(op, {x}, x.where);
}

}  // namespace weft
