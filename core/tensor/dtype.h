#pragma once

#include <array>
#include <complex>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

namespace weft {

/// The type of a tensor's elements.
enum class DType : uint8_t { boolean, i8, u8, i16, i32, i64, f16, bf16, f32, f64, c64, c128 };

inline constexpr DType boolean = DType::boolean, i8 = DType::i8, u8 = DType::u8, i16 = DType::i16, i32 = DType::i32,
                       i64 = DType::i64, f16 = DType::f16, bf16 = DType::bf16, f32 = DType::f32, f64 = DType::f64,
                       c64 = DType::c64, c128 = DType::c128;

/// Every dtype.
inline constexpr std::array all_dtypes{boolean, i8, u8, i16, i32, i64, f16, bf16, f32, f64, c64, c128};

/// Whether the dtype is an integer. Bool is not.
constexpr bool is_integer(DType dtype) { return dtype >= i8 && dtype <= i64; }
/// Whether the dtype is a real floating-point type.
constexpr bool is_float(DType dtype) { return dtype >= f16 && dtype <= f64; }
/// Whether the dtype is c64 or c128.
constexpr bool is_complex(DType dtype) { return dtype >= c64; }
/// Whether values of this dtype have gradients: floats and complex numbers.
constexpr bool is_inexact(DType dtype) { return dtype >= f16; }

/// Whether the dtype is f16 or bf16.
constexpr bool is_half(DType dtype) { return dtype == f16 || dtype == bf16; }

/// The dtype of a complex number's parts. Other dtypes are their own.
constexpr DType real_dtype(DType dtype) { return dtype == c64 ? f32 : dtype == c128 ? f64 : dtype; }

/// The bytes of one element.
int64_t size_of(DType dtype);

/// The long name, as NumPy and PyTorch spell it: "float32".
std::string to_string(DType dtype);

/// The short name, which types are printed with: "f32".
std::string_view short_name(DType dtype);

/// The dtype with this long name. Throws if there is none.
DType parse_dtype(std::string_view name);

/// The dtype whose elements are of C++ type T. The 16-bit floats have no such type.
template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return boolean;
  } else if constexpr (std::is_same_v<T, uint8_t>) {
    return u8;
  } else if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
    return sizeof(T) == 1 ? i8 : sizeof(T) == 2 ? i16 : sizeof(T) == 4 ? i32 : i64;
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return sizeof(T) == 4 ? f32 : f64;
  } else {
    static_assert(std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>, "not a dtype");
    return sizeof(T) == 8 ? c64 : c128;
  }
}

}  // namespace weft
