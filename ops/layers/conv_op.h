#pragma once

#include "weft/ops/rules.h"
#include "weft/ops/shape/image_op.h"

namespace weft::detail {

/// What conv2d and its two grad ops share. The grad ops, and all kernels, take NCHW batches only.
struct Convolution {
  Sizes stride{1};
  Sizes padding{0};
  Sizes dilation{1};
  int64_t groups = 1;
  DataFormat format = DataFormat::nchw;

  void fields(Fields& f) {
    f("stride", stride);
    f("padding", padding);
    f("dilation", dilation);
    f("groups", groups);
  }
  void resolve();
  TensorType result(const TensorType& x, const TensorType& weight) const;
  Convolution in_nchw() const { return {stride, padding, dilation, groups}; }

  // A convolution is linear in each of x, the weight and dout, so these three ops are each other's gradients.
  Value convolve(const Value& x, const Value& weight, const Value& bias = {}) const;
  Value input_gradient(const Value& x, const Value& weight, const Value& dout) const;
  Value weight_gradient(const Value& x, const Value& weight, const Value& dout) const;
  /// The `batch` rule of those three. Members with weights of their own become groups, so their number must be known.
  Values batch_as_groups(const Batch& b) const;
};

struct ConvolutionBackward : Convolution {
  void check(const TensorType& x, const TensorType& weight, const TensorType& dout) const {
    require(x.rank() == 4, "takes a batch of images, not {}", x);
    require_type("dout", &dout, result(x, weight));
  }
  Values batch(const Batch& b) const { return batch_as_groups(b); }
};

struct Conv2dGradInput : ConvolutionBackward {
  static constexpr auto signature = "conv2d_grad_input(x: shape, weight, dout) -> dx";

  TensorType infer(const TensorType& x, const TensorType& weight, const TensorType& dout) const {
    check(x, weight, dout);
    return x;
  }
  Gradients gradient(const Backward& b) const {
    return {{}, weight_gradient(b.dout(), b.input(1), b.input(2)), convolve(b.dout(), b.input(1))};
  }
};

struct Conv2dGradWeight : ConvolutionBackward {
  static constexpr auto signature = "conv2d_grad_weight(x, weight: shape, dout) -> dweight";

  TensorType infer(const TensorType& x, const TensorType& weight, const TensorType& dout) const {
    check(x, weight, dout);
    return weight;
  }
  Gradients gradient(const Backward& b) const {
    return {input_gradient(b.input(0), b.dout(), b.input(2)), {}, convolve(b.input(0), b.dout())};
  }
};

struct Conv2d : Convolution {
  static constexpr auto signature = "conv2d(x, weight, bias?) -> y";
  static constexpr OpTraits traits{.product = true};

  void fields(Fields& f) {
    Convolution::fields(f);
    f("data_format", format);
  }
  TensorType infer(const TensorType& x, const TensorType& weight, const TensorType* bias) const {
    TensorType y = result(x, weight);
    require_type("the bias", bias, {x.dtype, {weight.dim(0)}});
    return y;
  }
  Gradients gradient(const Backward& b) const {
    const Value &x = b.input(0), &weight = b.input(1), &dout = b.dout();
    if (!is_nchw(x.type(), format)) return {};
    return b.each([&] { return input_gradient(x, weight, dout); }, [&] { return weight_gradient(x, weight, dout); },
                  [&] {
                    return sum(dout, {0, 2, 3});
                  });
  }
  Value decompose(const Value& x, const Value& weight, const Value& bias) const {
    if (is_nchw(x.type(), format)) return {};
    return from_nchw(in_nchw().convolve(to_nchw(x, format), weight, bias), x.rank(), format);
  }
  Values batch(const Batch& b) const { return is_nchw(*b.types[0], format) ? batch_as_groups(b) : b.decomposed(); }
};

}  // namespace weft::detail
