#include "weft/backends/device/driver.h"
#include "weft/backends/loops/c_text.h"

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

#define DEFINE_COMPLEX(T, C) \
  typedef struct { T re, im; } C; \
  FUNCTION C complex_##T(T re, T im) { \
    const C z = {re, im}; \
    return z; \
  } \
  FUNCTION C product_##T(C a, C b) { return complex_##T(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re); } \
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

)";

// Such elements can still be moved.
constexpr const char* without_float64 = "typedef struct { u64 re, im; } c128;\n";

}  // namespace

std::string prelude(const std::string& dialect, bool has_float64) {
  std::string text = dialect + common + (has_float64 ? "typedef double f64;\n" : without_float64);
  for (const CFunction& function : c_functions()) text += function.dtype != f64 || has_float64 ? function.text : "";
  return text + "DEFINE_COMPLEX(f32, c64)\n" + (has_float64 ? "DEFINE_COMPLEX(f64, c128)\n" : "");
}

}  // namespace weft::detail::device
