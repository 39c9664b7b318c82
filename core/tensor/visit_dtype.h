#pragma once

#include "weft/core/error.h"
#include "weft/core/tensor/dtype.h"

namespace weft::detail {

template <class T>
concept ComplexElement = std::same_as<T, std::complex<float>> || std::same_as<T, std::complex<double>>;

/// Calls `visitor` with a zero of the C++ type of `dtype`, which is not a 16-bit float.
template <class Visitor>
decltype(auto) visit_dtype(DType dtype, Visitor&& visitor) {
  if (dtype == f32) return visitor(float{});
  if (dtype == f64) return visitor(double{});
  if (dtype == i64) return visitor(int64_t{});
  if (dtype == i32) return visitor(int32_t{});
  if (dtype == i16) return visitor(int16_t{});
  if (dtype == i8) return visitor(int8_t{});
  if (dtype == u8) return visitor(uint8_t{});
  if (dtype == boolean) return visitor(bool{});
  if (dtype == c64) return visitor(std::complex<float>{});
  require(dtype == c128, "C++ has no type for {}", dtype);
  return visitor(std::complex<double>{});
}

/// Calls `visitor` with a float for f32 and a double for f64.
template <class Visitor>
decltype(auto) visit_real(DType dtype, Visitor&& visitor) {
  return dtype == f32 ? visitor(float{}) : visitor(double{});
}

}  // namespace weft::detail
