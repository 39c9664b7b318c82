#include "weft/backends/device/prelude.h"

namespace weft::detail::device {
namespace {

constexpr const char* common = R"(
typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned int u32;
typedef float f32;

#define LARGEST_I64 ((i64)(~(u64)0 >> 1))

FUNCTION void report(GLOBAL i64* fault, i32 site, i64 value) {
  if (claim(fault, site)) fault[1] = value;
}

FUNCTION f32 widen_bf16(u16 x) { return float_of((u32)x << 16); }
FUNCTION u16 narrow_bf16(f32 x) { return x != x ? 0x7FC0 : (bits_of(x) + 0x7FFF + (bits_of(x) >> 16 & 1)) >> 16; }

// A divisor of 0 has been reported already.
FUNCTION i64 remainder_i64(i64 a, i64 b) {
  const i64 rest = b == 0 || b == -1 ? 0 : a % b;
  return rest != 0 && (rest > 0) != (b > 0) ? rest + b : rest;
}
FUNCTION i64 quotient_i64(i64 a, i64 b) {
  return b == 0 || b == -1 ? (i64)(0 - (u64)a) : a / b - (a % b != 0 && (a < 0) != (b < 0));
}
FUNCTION i64 power_i64(i64 base, i64 exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  u64 result = 1, square = base;
  for (u64 bits = exponent; bits != 0; bits >>= 1, square *= square) result *= bits & 1 ? square : 1;
  return result;
}

FUNCTION u64 mix_bits(u64 z) {
  z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
  z = (z ^ z >> 27) * 0x94D049BB133111EB;
  return z ^ z >> 31;
}
FUNCTION u64 hash_combine(u64 seed, u64 value) { return mix_bits(mix_bits(seed + 0x9E3779B97F4A7C15) + value); }
FUNCTION u64 random_word(u64 seed, u64 position) { return mix_bits(seed + (position + 1) * 0x9E3779B97F4A7C15); }

#define DEFINE_FLOAT(T, C) \
  typedef struct { T re, im; } C; \
  FUNCTION i64 saturated_##T(T x) { \
    return x >= 0x1p63f ? LARGEST_I64 : x < -0x1p63f ? -LARGEST_I64 - 1 : x == x ? (i64)x : 0; \
  } \
  FUNCTION T remainder_##T(T a, T b) { \
    const T rest = fmod(a, b); \
    return rest != 0 && (rest > 0) != (b > 0) ? rest + b : rest; \
  } \
  FUNCTION C complex_##T(T re, T im) { \
    const C z = {re, im}; \
    return z; \
  } \
  FUNCTION C product_##T(C a, C b) { return complex_##T(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re); } \
  /* A step of Kahan's summation. An infinite total must not become NaN. */ \
  FUNCTION T sum_##T(T total, T* excess, T term) { \
    const T corrected = term - *excess, sum = total + corrected, surplus = sum - total - corrected; \
    *excess = fabs(surplus) < INFINITY ? surplus : 0; \
    return sum; \
  } \
  FUNCTION C sum_##C(C total, C* excess, C term) { \
    return complex_##T(sum_##T(total.re, &excess->re, term.re), sum_##T(total.im, &excess->im, term.im)); \
  } \
  /* Smith's division, which squares nothing and so does not overflow early. */ \
  FUNCTION C quotient_##T(C a, C b) { \
    if (b.im == 0) return complex_##T(a.re / b.re, a.im / b.re); \
    if (fabs(b.re) < fabs(b.im)) { \
      a = complex_##T(a.im, -a.re); \
      b = complex_##T(b.im, -b.re); \
    } \
    const T ratio = b.im / b.re, scale = b.re + b.im * ratio; \
    return complex_##T((a.re + a.im * ratio) / scale, (a.im - a.re * ratio) / scale); \
  }

DEFINE_FLOAT(f32, c64)
)";

constexpr const char* with_float64 = "typedef double f64;\nDEFINE_FLOAT(f64, c128)\n";
// Such elements can still be moved.
constexpr const char* without_float64 = "typedef struct { u64 re, im; } c128;\n";

}  // namespace

std::string prelude(const std::string& dialect, bool has_float64) {
  return dialect + common + (has_float64 ? with_float64 : without_float64);
}

std::string type_name(DType dtype) {
  return dtype == boolean ? "u8" : is_half(dtype) ? "u16" : std::string(short_name(dtype));
}

}  // namespace weft::detail::device
