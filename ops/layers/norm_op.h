#pragma once

#include "weft/ops/rules.h"

namespace weft::detail {

struct OverLastAxes : NormOptions {
  void fields(Fields& f) {
    f("axis", axis);
    f("epsilon", epsilon);
  }
  Axes axes(const Value& x) const { return axis_range(normalize_axis(axis, x.type()), x.rank()); }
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
  Values decompose(const Value& x, const Value& scale, const Value& dout) const;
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
  Value decompose(const Value& x, const Value& scale, const Value& bias) const;
  Values batch(const Batch& b) const {
    if (b.is_mapped(1) || b.is_mapped(2)) return b.decomposed();
    return {layer_norm(b.inputs[0], b.inputs[1], b.inputs[2], {b.axis(axis), epsilon})};
  }
};

}  // namespace weft::detail
