#pragma once

#include "weft/ops/rules.h"
#include "weft/ops/shape/image_op.h"

namespace weft::detail {

/// What the pooling ops and their grad ops share. The grad ops, and all kernels, take NCHW batches only.
struct Pooling {
  Sizes kernel_size;
  Sizes stride;
  Sizes padding{0};
  Sizes dilation{1};
  bool ceil_mode = false;
  bool count_include_pad = true;
  DataFormat format = DataFormat::nchw;

  void resolve();
  TensorType result(const TensorType& x) const;
  Values batch(const Batch& b) const { return batch_images(b); }
};

struct PoolWindows : Pooling {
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

struct MaxWindows : PoolWindows {
  void fields(Fields& f) {
    PoolWindows::fields(f);
    f("dilation", dilation);
  }
};

struct AvgWindows : PoolWindows {
  void fields(Fields& f) {
    PoolWindows::fields(f);
    f("count_include_pad", count_include_pad);
  }
};

/// The op that users apply, which takes any data format.
template <class Self, class Base, class Grad>
struct InAnyFormat : Base {
  void fields(Fields& f) {
    Base::fields(f);
    f("data_format", this->format);
  }
  TensorType infer(const TensorType& x) const { return this->result(x); }
  Gradients gradient(const Backward& b) const {
    if (!is_nchw(b.input().type(), this->format)) return {};
    return {apply_op(Grad{*this}, {b.input(), b.dout()})};
  }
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

struct MaxPool2d : InAnyFormat<MaxPool2d, MaxWindows, MaxPool2dGrad> {
  static constexpr auto signature = "max_pool2d(x) -> y";
};

struct AvgPool2dGrad : AvgWindows {
  static constexpr auto signature = "avg_pool2d_grad(x: shape, dout) -> dx";

  TensorType infer(const TensorType& x, const TensorType& dout) const {
    require_type("dout", &dout, batch_result(x));
    return x;
  }
  Gradients gradient(const Backward& b) const;
};

struct AvgPool2d : InAnyFormat<AvgPool2d, AvgWindows, AvgPool2dGrad> {
  static constexpr auto signature = "avg_pool2d(x) -> y";
};

}  // namespace weft::detail
