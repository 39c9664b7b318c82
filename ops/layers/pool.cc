#include "weft/ops/layers/pool.h"

#include "weft/ops/builtin.h"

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

struct Windows : Pooling {
  void fields(Fields& f) {
    f.required("kernel_size", kernel_size);
    f("stride", stride);
    f("padding", padding);
    f("ceil_mode", ceil_mode);
  }
  TensorType batch_result(const TensorType& x) const {
    require(x.rank() == 4, "takes a batch of images, not {}", x);
    return result(x);
  }
};

struct MaxWindows : Windows {
  void fields(Fields& f) {
    Windows::fields(f);
    f("dilation", dilation);
  }
};

struct AvgWindows : Windows {
  void fields(Fields& f) {
    Windows::fields(f);
    f("count_include_pad", count_include_pad);
  }
};

/// The op that users apply, which takes any data format.
template <class Self, class Base>
struct Forward : Base {
  void fields(Fields& f) {
    Base::fields(f);
    f("data_format", this->format);
  }
  TensorType infer(const TensorType& x) const { return this->result(x); }
  Value decompose(const Value& x) const {
    if (is_nchw(x.type(), this->format)) return {};
    Self plain{*this};
    plain.format = DataFormat::nchw;
    return from_nchw(apply_op(plain, {to_nchw(x, this->format)}), x.rank(), this->format);
  }
};

/// Adds each element of dout at the place where its window of x is largest.
struct MaxPool2dGrad : MaxWindows {
  static constexpr auto signature = "max_pool2d_grad(x: constant, dout) -> dx";

  TensorType infer(const TensorType& x, const TensorType& dout) const {
    require_type("dout", &dout, batch_result(x));
    return x;
  }
  Gradients gradient(const Backward& b) const;
};

/// Takes from each window of `values` the place where that window of x is largest.
struct MaxPool2dSelect : MaxWindows {
  static constexpr auto signature = "max_pool2d_select(x: constant, values) -> y";

  TensorType infer(const TensorType& x, const TensorType& values) const {
    require_type("values", &values, x);
    return batch_result(x);
  }
  Gradients gradient(const Backward& b) const { return {{}, apply_op(MaxPool2dGrad{*this}, {b.input(), b.dout()})}; }
};

Gradients MaxPool2dGrad::gradient(const Backward& b) const {
  return {{}, apply_op(MaxPool2dSelect{*this}, {b.input(), b.dout()})};
}

struct MaxPool2d : Forward<MaxPool2d, MaxWindows> {
  static constexpr auto signature = "max_pool2d(x) -> y";

  Gradients gradient(const Backward& b) const {
    if (!is_nchw(b.input().type(), format)) return {};
    return {apply_op(MaxPool2dGrad{*this}, {b.input(), b.dout()})};
  }
};

struct AvgPool2dGrad : AvgWindows {
  static constexpr auto signature = "avg_pool2d_grad(x: shape, dout) -> dx";

  TensorType infer(const TensorType& x, const TensorType& dout) const {
    require_type("dout", &dout, batch_result(x));
    return x;
  }
  Gradients gradient(const Backward& b) const;
};

struct AvgPool2d : Forward<AvgPool2d, AvgWindows> {
  static constexpr auto signature = "avg_pool2d(x) -> y";

  Gradients gradient(const Backward& b) const {
    if (!is_nchw(b.input().type(), format)) return {};
    return {apply_op(AvgPool2dGrad{*this}, {b.input(), b.dout()})};
  }
};

Gradients AvgPool2dGrad::gradient(const Backward& b) const { return {{}, apply_op(AvgPool2d{{*this}}, {b.dout()})}; }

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
