#pragma once

#include <algorithm>

#include "weft/ops/rules.h"

namespace weft::detail {

struct Transpose {
  static constexpr auto signature = "transpose(x) -> y";
  static constexpr OpTraits traits{.exact = true};
  Axes perm;

  void fields(Fields& f) { f.required("perm", perm); }
  void resolve(const TensorType& x) {
    for (int64_t& axis : perm) axis = normalize_axis(axis, x);
  }
  TensorType infer(const TensorType& x) const {
    require(std::ranges::is_permutation(perm, axis_range(0, x.rank())), "{} is not an order of the axes of {}", perm,
            x);
    TensorType y{x.dtype, {}};
    for (const int64_t axis : perm) y.shape.push_back(x.shape[axis]);
    return y;
  }
  Gradients gradient(const Backward& b) const { return {transpose(b.dout(), inverse_permutation(perm))}; }
  Value simplify(const Value& x) const;
  Value batch(const Batch& b) const {
    Axes order = b.axes(perm);
    order.insert(order.begin(), 0);
    return transpose(b.inputs[0], order);
  }
};

struct Flip {
  static constexpr auto signature = "flip(x) -> y";
  static constexpr OpTraits traits{.exact = true};
  Axes axes;

  void fields(Fields& f) { f.required("axes", axes); }
  void resolve(const TensorType& x) {
    for (int64_t& axis : axes) axis = lenient_axis(axis, x);
    if (x.rank() == 0) axes.clear();
  }
  TensorType infer(const TensorType& x) const {
    axis_mask(axes, x);
    return x;
  }
  Gradients gradient(const Backward& b) const { return {flip(b.dout(), axes)}; }
  Value batch(const Batch& b) const { return flip(b.inputs[0], b.axes(axes)); }
};

}  // namespace weft::detail
