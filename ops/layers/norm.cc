#include "weft/ops/builtin.h"

namespace weft {
namespace detail {
namespace {

/// Over some axes, which they keep. The sums around a rough mean keep their digits, and take one pass together.
struct Moments {
  Value mean, deviation, variance;

  Moments(V x, const Axes& axes) {
    const Value guess = stop_gradient(weft::mean(x, axes, true)), rough = x - guess;
    // In this order, the backward pass has all of its sums before it passes over x again.
    const Value squares = weft::mean(square(rough), axes, true), rest = weft::mean(rough, axes, true);
    const Value spread = squares - square(rest);
    mean = guess + rest;
    deviation = rough - rest;
    variance = spread + stop_gradient(relu(-spread));
  }
};

Value standardized(V x, const Axes& axes, double epsilon) {
  const Moments moments(x, axes);
  return moments.deviation * rsqrt(moments.variance + epsilon);
}

Value affine(V x, V scale, V bias, int64_t axis = -1) {
  const Value scaled = scale.defined() ? multiply(x, scale, axis) : x;
  return bias.defined() ? add(scaled, bias, axis) : scaled;
}

struct OverLastAxes : NormOptions {
  void fields(Fields& f) {
    f("axis", axis);
    f("epsilon", epsilon);
  }
  Axes axes(V x) const { return axis_range(normalize_axis(axis, x.type()), x.rank()); }
  /// The type of the scale and of the bias.
  TensorType row_type(const TensorType& x, const TensorType* scale) const {
    require_kind(x, floats);
    TensorType row{x.dtype, sub_shape(x.shape, normalize_axis(axis, x), x.rank())};
    require_type("the scale", scale, row);
    return row;
  }
};

struct LayerNormGrad : OverLastAxes {
  static constexpr auto signature = "layer_norm_grad(x, scale?, dout) -> (dx, dscale, dbias)";

  std::vector<TensorType> infer(const TensorType& x, const TensorType* scale, const TensorType& dout) const {
    require_type("dout", &dout, x);
    return {x, row_type(x, scale), row_type(x, scale)};
  }
  Values decompose(V x, V scale, V dout) const {
    const Axes row = axes(x), batch = axis_range(0, row[0]);
    const Moments moments(x, row);
    const Value inverse = rsqrt(moments.variance + epsilon), unit = moments.deviation * inverse;
    const Value dunit = affine(dout, scale, {});
    return {inverse * (dunit - mean(dunit, row, true) - unit * mean(dunit * unit, row, true)), sum(dout * unit, batch),
            sum(dout, batch)};
  }
};

struct LayerNorm : OverLastAxes {
  static constexpr auto signature = "layer_norm(x, scale?, bias?) -> y";

  TensorType infer(const TensorType& x, const TensorType* scale, const TensorType* bias) const {
    require_type("the bias", bias, row_type(x, scale));
    return x;
  }
  Gradients gradient(const Backward& b) const {
    return apply_all(LayerNormGrad{*this}, {b.input(0), b.input(1), b.dout()});
  }
  Value decompose(V x, V scale, V bias) const { return affine(standardized(x, axes(x), epsilon), scale, bias); }
  Values batch(const Batch& b) const {
    if (b.is_mapped(1) || b.is_mapped(2)) return b.decomposed();
    return {layer_norm(b.inputs[0], b.inputs[1], b.inputs[2], {b.axis(axis), epsilon})};
  }
};

struct RmsNorm : OverLastAxes {
  static constexpr auto signature = "rms_norm(x, scale?) -> y";

  TensorType infer(const TensorType& x, const TensorType* scale) const {
    row_type(x, scale);
    return x;
  }
  Value decompose(V x, V scale) const { return affine(x * rsqrt(mean(square(x), axes(x), true) + epsilon), scale, {}); }
};

/// The type with one number for each channel of x.
TensorType channel_type(const TensorType& x, const TensorType* scale, const TensorType* bias) {
  require_kind(x, floats);
  require(x.rank() >= 2, "takes [batch, channels, ...], not {}", x);
  TensorType channels{x.dtype, {x.dim(1)}};
  require_type("the scale", scale, channels);
  require_type("the bias", bias, channels);
  return channels;
}

struct GroupNorm {
  static constexpr auto signature = "group_norm(x, scale?, bias?) -> y";
  int64_t groups = 1;
  double epsilon = 1e-5;

  void fields(Fields& f) {
    f.required("groups", groups);
    f("epsilon", epsilon);
  }
  TensorType infer(const TensorType& x, const TensorType* scale, const TensorType* bias) const {
    channel_type(x, scale, bias);
    require(groups > 0 && x.dim(1).divisible_by(groups), "the channels of {} do not form {} groups", x, groups);
    return x;
  }
  Value decompose(V x, V scale, V bias) const {
    const Value grouped = reshape(x, joined({x.dim(0), groups, x.dim(1) / groups}, sub_shape(x.shape(), 2, x.rank())));
    return affine(reshape(standardized(grouped, axis_range(2, x.rank() + 1), epsilon), x.shape()), scale, bias, 1);
  }
};

struct BatchNorm : BatchNormOptions {
  static constexpr auto signature =
      "batch_norm(x, scale?, bias?, mean: constant, variance: constant) -> (y, next_mean, next_variance)";

  void fields(Fields& f) {
    f.required("training", training);
    f("momentum", momentum);
    f("epsilon", epsilon);
  }
  static Dim samples(const TensorType& x) { return x.dim(0) * product(sub_shape(x.shape, 2, x.rank())); }
  std::vector<TensorType> infer(const TensorType& x, const TensorType* scale, const TensorType* bias,
                                const TensorType& running_mean, const TensorType& running_variance) const {
    const TensorType channels = channel_type(x, scale, bias);
    require_type("the mean", &running_mean, channels);
    require_type("the variance", &running_variance, channels);
    require(!training || samples(x) != 1, "training needs more than one value for each channel, and {} has one", x);
    return {x, channels, channels};
  }
  Values decompose(V x, V scale, V bias, V given_mean, V given_variance) const {
    const Value running_mean = stop_gradient(given_mean), running_variance = stop_gradient(given_variance);
    Axes others = axis_range(0, x.rank());
    others.erase(others.begin() + 1);
    const auto normed = [&](V deviation, V variance) {
      return affine(deviation, affine(rsqrt(variance + epsilon), scale, {}), bias, 1);
    };
    if (!training || samples(x.type()) == 0)
      return {normed(subtract(x, running_mean, 1), running_variance), running_mean, running_variance};
    const Moments moments(x, others);
    const Value variance = reshape(moments.variance, {x.dim(1)}), y = normed(moments.deviation, variance);
    const Value unbiased = variance * samples(x.type()) / (samples(x.type()) - 1);
    const auto moved = [&](V running, V seen) { return stop_gradient((1 - momentum) * running + momentum * seen); };
    return {y, moved(running_mean, reshape(moments.mean, {x.dim(1)})), moved(running_variance, unbiased)};
  }
};

}  // namespace

void register_norm_ops(OpRegistry& ops) { ops.add<LayerNorm, LayerNormGrad, RmsNorm, GroupNorm, BatchNorm>(); }

}  // namespace detail

Value layer_norm(const Operand& x, const Operand& scale, const Operand& bias, NormOptions options) {
  return apply_to_operands(detail::LayerNorm{{options}}, {x, scale, bias});
}

Value rms_norm(const Operand& x, const Operand& scale, NormOptions options) {
  return apply_to_operands(detail::RmsNorm{{options}}, {x, scale});
}

Value group_norm(const Operand& x, int64_t groups, const Operand& scale, const Operand& bias, double epsilon) {
  return apply_to_operands(detail::GroupNorm{groups, epsilon}, {x, scale, bias});
}

BatchNormResult batch_norm(const Located& x, const Value& scale, const Value& bias, const Value& mean,
                           const Value& variance, BatchNormOptions options) {
  const Values results = apply_all(detail::BatchNorm{options}, {x, scale, bias, mean, variance}, x.where);
  return {results[0], results[1], results[2]};
}

}  // namespace weft
