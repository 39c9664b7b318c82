#include <algorithm>

#include "weft/ops/builtin.h"
#include "weft/ops/layers/conv_op.h"

namespace weft {
namespace detail {

void Convolution::resolve() {
  resolve_per_axis("stride", stride, 2, 1);
  resolve_per_axis("padding", padding, 2, 0);
  resolve_per_axis("dilation", dilation, 2, 1);
  require(groups > 0, "groups must be positive, not {}", groups);
}

TensorType Convolution::result(const TensorType& x, const TensorType& weight) const {
  require_kind(x, floats);
  require_same_dtype(x, &weight);
  std::array<Dim, 4> dims = image_dims(x, format);
  require(weight.rank() == 4 && dims[1].may_equal(weight.dim(1) * groups) && weight.dim(0).divisible_by(groups),
          "the weight {} does not fit the channels of {} in {} groups", weight, x, groups);
  dims[1] = weight.dim(0);
  for (int k = 0; k < 2; ++k) {
    const Dim room = dims[2 + k] + 2 * padding[k] - (weight.dim(2 + k) - 1) * dilation[k] - 1;
    require(weight.dim(2 + k).may_reach(1) && room.may_reach(0),
            "the window of {} does not fit into {} with padding {}", weight, x, padding);
    dims[2 + k] = room / stride[k] + 1;
  }
  return image_like(x, format, dims);
}

namespace {

/// A convolution of images that are one pixel high.
struct Conv1d : Convolution {
  static constexpr auto signature = "conv1d(x, weight, bias?) -> y";
  static constexpr OpTraits traits{.product = true};

  void resolve() {
    resolve_per_axis("stride", stride, 1, 1);
    resolve_per_axis("padding", padding, 1, 0);
    resolve_per_axis("dilation", dilation, 1, 1);
    flat().resolve();
  }
  Convolution flat() const { return {{1, stride[0]}, {0, padding[0]}, {1, dilation[0]}, groups}; }
  TensorType infer(const TensorType& x, const TensorType& weight, const TensorType* bias) const {
    require((x.rank() == 2 || x.rank() == 3) && weight.rank() == 3,
            "takes [batch, in, length] and a weight of [out, in / groups, width], not {} and {}", x, weight);
    const auto as_image = [](TensorType type) {
      type.shape.insert(type.shape.end() - 1, 1);
      return type;
    };
    TensorType y = Conv2d{flat()}.infer(as_image(x), as_image(weight), bias);
    y.shape.erase(y.shape.end() - 2);
    return y;
  }
  Value decompose(V x, V weight, V bias) const {
    return squeeze(flat().convolve(unsqueeze(x, {-2}), unsqueeze(weight, {-2}), bias), {-2});
  }
};

struct Conv2dTranspose : Convolution {
  static constexpr auto signature = "conv2d_transpose(x, weight, bias?) -> y";
  static constexpr OpTraits traits{.product = true};
  Sizes output_padding{0};

  void fields(Fields& f) {
    Convolution::fields(f);
    f("output_padding", output_padding);
    f("data_format", format);
  }
  void resolve() {
    Convolution::resolve();
    resolve_per_axis("output_padding", output_padding, 2, 0);
  }
  TensorType infer(const TensorType& x, const TensorType& weight, const TensorType* bias) const {
    require_kind(x, floats);
    require_same_dtype(x, &weight);
    std::array<Dim, 4> dims = image_dims(x, format);
    require(weight.rank() == 4 && dims[1].may_equal(weight.dim(0)) && dims[1].divisible_by(groups),
            "the weight {} does not fit the channels of {} in {} groups", weight, x, groups);
    dims[1] = weight.dim(1) * groups;
    require_type("the bias", bias, {x.dtype, {dims[1]}});
    for (int k = 0; k < 2; ++k) {
      require(output_padding[k] < std::max(stride[k], dilation[k]),
              "output_padding {} must be less than the stride {} or the dilation {}", output_padding, stride, dilation);
      const Dim reach = (dims[2 + k] - 1) * stride[k] + (weight.dim(2 + k) - 1) * dilation[k] + 1;
      const Dim size = reach - 2 * padding[k] + output_padding[k];
      require(min(size, min(dims[2 + k], weight.dim(2 + k))).may_reach(1), "{} and {} with padding {} leave no output",
              x, weight, padding);
      dims[2 + k] = size;
    }
    return image_like(x, format, dims);
  }
  Value decompose(V x, V weight, V bias) const {
    const auto [n, c, h, w] = image_dims(infer(x.type(), weight.type(), nullptr), format);
    // Output padding of a whole stride makes room for windows that x has no element for.
    const Shape missing{0, 0, output_padding[0] / stride[0], output_padding[1] / stride[1]};
    const Value dout = pad(to_nchw(x, format), Shape(4, 0), missing);
    const Value y = in_nchw().input_gradient(zeros(x.graph(), {n, c, h, w}, x.dtype()), weight, dout);
    return from_nchw(bias.defined() ? add(y, bias, 1) : y, x.rank(), format);
  }
};

template <class Options>
Convolution convolution_of(const Options& options) {
  return {listed(options.stride), listed(options.padding), listed(options.dilation), options.groups,
          options.data_format};
}

}  // namespace

Value Convolution::convolve(V x, V weight, V bias) const { return apply_op(Conv2d{*this}, {x, weight, bias}); }

Value Convolution::input_gradient(V x, V weight, V dout) const {
  return apply_op(Conv2dGradInput{{*this}}, {x, weight, dout});
}

Value Convolution::weight_gradient(V x, V weight, V dout) const {
  return apply_op(Conv2dGradWeight{{*this}}, {x, weight, dout});
}

Values Convolution::batch_as_groups(const Batch& b) const {
  const bool is_forward = b.op.get_if<Conv2d>() != nullptr, gives_weight = b.op.get_if<Conv2dGradWeight>() != nullptr;
  if (is_forward && b.is_mapped(2) && !b.is_mapped(1)) {
    const Value y =
        b.is_mapped(0) ? b.applied({images_of_all(b, 0), b.inputs[1]})[0] : convolve(b.inputs[0], b.inputs[1]);
    return {y + unsqueeze(b.inputs[2], {1, 3, 4})};
  }
  if (!gives_weight && !b.is_mapped(1)) {
    return b.applied({images_of_all(b, 0), b.inputs[1], is_forward ? b.inputs[2] : images_of_all(b, 2)});
  }
  if (!b.size.is_constant() || b.size == 0) return {};
  const auto as_channels = [&](size_t input) { return flatten(moved_axis(b.mapped(input), 0, 1), 1, 2); };
  const Value third = !is_forward ? as_channels(2) : b.inputs[2].defined() ? flatten(b.mapped(2)) : Value();
  Convolution grouped = *this;
  grouped.groups *= b.size.value();
  const Value y = apply_op(b.with_attributes(grouped), {as_channels(0), flatten(b.mapped(1), 0, 1), third});
  if (gives_weight) return {b.result(y)};
  const Shape& image = b.results[0].shape;
  return {moved_axis(reshape(y, joined({image[0], b.size}, sub_shape(image, 1, 4))), 1, 0)};
}

void register_conv_ops(OpRegistry& ops) {
  ops.add<Conv1d, Conv2d, Conv2dGradInput, Conv2dGradWeight, Conv2dTranspose>();
}

}  // namespace detail

Value conv1d(const Operand& x, const Operand& weight, const Operand& bias, const Conv1dOptions& options) {
  const detail::Conv1d op{{{options.stride}, {options.padding}, {options.dilation}, options.groups}};
  return apply_to_operands(op, {x, weight, bias});
}

Value conv2d(const Operand& x, const Operand& weight, const Operand& bias, const Conv2dOptions& options) {
  return apply_to_operands(detail::Conv2d{detail::convolution_of(options)}, {x, weight, bias});
}

Value conv2d_transpose(const Operand& x, const Operand& weight, const Operand& bias,
                       const Conv2dTransposeOptions& options) {
  const detail::Conv2dTranspose op{detail::convolution_of(options), detail::listed(options.output_padding)};
  return apply_to_operands(op, {x, weight, bias});
}

}  // namespace weft
