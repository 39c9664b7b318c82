#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <limits>
#include <string>

#include "weft/core/tensor/dtype.h"

namespace weft {
/// One number that has no dtype yet. It holds any element of any tensor exactly.
class Scalar {
 public:
  Scalar() = default;
  template <std::integral T>
  Scalar(T value) : number_(static_cast<double>(value)), integer_(static_cast<int64_t>(value)) {}
  template <std::floating_point T>
  Scalar(T value) : number_(static_cast<double>(value)), integer_(truncated(value)), dtype_(f64) {}
  template <class T>
  Scalar(std::complex<T> value) : number_(value), integer_(truncated(value.real())), dtype_(c128) {}

  /// Rounds toward zero. Unlike the built-in conversion it is defined for every input: it saturates, and NaN gives 0.
  static constexpr int64_t truncated(double x) {
    if (x >= 0x1p63) return std::numeric_limits<int64_t>::max();
    if (x < -0x1p63) return std::numeric_limits<int64_t>::min();
    return x >= -0x1p63 ? static_cast<int64_t>(x) : 0;
  }

  /// The widest dtype of its kind: i64, f64 or c128.
  DType dtype() const { return dtype_; }

  /// The number converted as `cast` converts it.
  template <class T>
  T as() const {
    if constexpr (std::same_as<T, bool>) {
      return number_ != 0.0;
    } else if constexpr (std::integral<T>) {
      return static_cast<T>(integer_);
    } else if constexpr (std::floating_point<T>) {
      return dtype_ == i64 ? static_cast<T>(integer_) : static_cast<T>(number_.real());
    } else {
      return T(number_);
    }
  }

 private:
  std::complex<double> number_;
  int64_t integer_ = 0;
  DType dtype_ = i64;
};

/// The shortest text that identifies the number.
std::string to_string(const Scalar& scalar);

}  // namespace weft
