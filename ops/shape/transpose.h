#pragma once

#include "weft/ops/operand.h"

namespace weft {

/// Reorders the axes: axis i of the result is axis `perm[i]` of x.
Value transpose(const Located& x, const Axes& perm);
/// Swaps the last two axes.
Value transpose(const Located& x);

/// Reverses the elements along the listed axes.
Value flip(const Located& x, const Axes& axes);

namespace detail {

Axes inverse_permutation(const Axes& perm);

struct Transpose {
  static constexpr auto signature = "transpose(x) -> y";
  static constexpr OpTraits traits{.exact = true};
  Axes perm;

  void fields(Fields& f) { f.required("perm", perm); }
  void resolve(const TensorType& x);
  TensorType infer(const TensorType& x) const;
  Gradients gradient(const Backward& b) const;
  Value simplify(const Value& x) const;
};

struct Flip {
  static constexpr auto signature = "flip(x) -> y";
  static constexpr OpTraits traits{.exact = true};
  Axes axes;

  void fields(Fields& f) { f.required("axes", axes); }
  void resolve(const TensorType& x);
  TensorType infer(const TensorType& x) const;
  Gradients gradient(const Backward& b) const;
};

}  // namespace detail
}  // namespace weft
