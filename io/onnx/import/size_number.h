// Exporters scale sizes in floats, and the rounding counts: floor(100 * 0.53f) is 52. So float arithmetic on named
// sizes is spelled out in the whole numbers that a Dim has.
#pragma once

#include "weft/core/tensor/dim.h"

namespace weft::detail::onnx {

/// The number mantissa * 2^exponent. Integers and bools have the exponent 0.
struct SizeNumber {
  Dim mantissa, exponent = 0;

  static SizeNumber of(double number);
  SizeNumber operator-() const { return {-mantissa, exponent}; }
  Dim floor() const;
  /// The nearest whole number, and the even one of two.
  Dim round() const;
};

/// Arithmetic that rounds as floats with this many binary digits do. With 0 digits it is that of integers.
/// Adding short numbers and scaling by 2^k or 3 * 2^k count as exact, so that `2 * height` stays as simple as that.
struct SizeArithmetic {
  int digits;

  SizeNumber converted(const SizeNumber& x) const;
  SizeNumber sum(const SizeNumber& a, const SizeNumber& b) const;
  SizeNumber product(const SizeNumber& a, const SizeNumber& b) const;
  SizeNumber quotient(const SizeNumber& a, const SizeNumber& b) const;
  /// 1 or 0.
  Dim is_less(const SizeNumber& a, const SizeNumber& b) const;
  SizeNumber larger(const SizeNumber& a, const SizeNumber& b) const;
};

/// a where the flag is 1, and b where it is 0.
SizeNumber chosen(const Dim& flag, const SizeNumber& a, const SizeNumber& b);

/// 1 or 0.
Dim is_nonzero(const Dim& x);
/// How many binary digits the magnitude has.
Dim bit_length(const Dim& x);

}  // namespace weft::detail::onnx
