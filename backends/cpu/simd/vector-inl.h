// Loads, stores and functions on vectors. Highway includes this file once for each instruction set.
#if defined(WEFT_SIMD_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_SIMD_VECTOR_INL_H
#undef WEFT_SIMD_VECTOR_INL_H
#else
#define WEFT_SIMD_VECTOR_INL_H
#endif

#include <array>
#include <limits>
#include <numbers>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vector = hn::Vec<Tag<T>>;
template <class V>
using Element = hn::TFromV<V>;
template <class T>
inline constexpr int64_t lanes = hn::MaxLanes(Tag<T>());
template <class T>
inline constexpr T infinity = std::numeric_limits<T>::infinity();

template <class T>
HWY_INLINE Vector<T> splat(T x) {
  return hn::Set(Tag<T>(), x);
}

template <class T>
HWY_INLINE Vector<T> load(const T* from) {
  return hn::LoadU(Tag<T>(), from);
}

template <class T>
HWY_INLINE void store(Vector<T> v, T* to) {
  hn::StoreU(v, Tag<T>(), to);
}

template <class T>
using Mask = hn::Mask<Tag<T>>;

template <class T>
HWY_INLINE Mask<T> load_mask(const bool* from) {
#if HWY_TARGET == HWY_SCALAR
  return hn::FirstN(Tag<T>(), *from ? 1 : 0);
#else
  const hn::RebindToUnsigned<Tag<T>> words;
  const hn::Rebind<uint32_t, Tag<T>> narrow_words;
  const hn::Rebind<uint8_t, Tag<T>> bytes;
  const auto flags = hn::PromoteTo(narrow_words, hn::LoadU(bytes, reinterpret_cast<const uint8_t*>(from)));
  if constexpr (sizeof(T) == 4)
    return hn::RebindMask(Tag<T>(), hn::Eq(flags, hn::Set(words, 1)));
  else
    return hn::RebindMask(Tag<T>(), hn::Eq(hn::PromoteTo(words, flags), hn::Set(words, 1)));
#endif
}

/// Reads at most `count` elements. The other lanes are 0.
template <class T>
HWY_INLINE Vector<T> load(const T* from, int64_t count) {
  if (HWY_LIKELY(count >= lanes<T>)) return load(from);
#if HWY_MEM_OPS_MIGHT_FAULT
  std::array<T, lanes<T>> buffer{};
  for (int64_t i = 0; i < count; ++i) buffer[i] = from[i];
  return load(buffer.data());
#else
  return hn::MaskedLoad(hn::FirstN(Tag<T>(), count), Tag<T>(), from);
#endif
}

/// Writes at most `count` elements.
template <class T>
HWY_INLINE void store(Vector<T> v, T* to, int64_t count) {
  if (HWY_LIKELY(count >= lanes<T>)) return store(v, to);
#if HWY_TARGET <= HWY_AVX3
  hn::BlendedStore(v, hn::FirstN(Tag<T>(), count), Tag<T>(), to);
#else
  // AVX2's masked store is very slow on AMD.
  std::array<T, lanes<T>> buffer{};
  store(v, buffer.data());
  int64_t done = 0;
#pragma GCC unroll 4
  for (int64_t piece = lanes<T> / 2; piece > 0; piece /= 2) {
    if ((count & piece) != 0) __builtin_memcpy(to + done, buffer.data() + done, piece * sizeof(T));
    done += count & piece;
  }
#endif
}

template <class V>
HWY_INLINE Element<V> sum_of(V v) {
  return hn::GetLane(hn::SumOfLanes(Tag<Element<V>>(), v));
}

/// `total + term`, as the scalar `add_to` takes it.
template <class V, class T = Element<V>>
HWY_INLINE V compensated_sum(V total, V& excess, V term) {
  const V corrected = hn::Sub(term, excess), sum = hn::Add(total, corrected);
  const V surplus = hn::Sub(hn::Sub(sum, total), corrected);
  excess = hn::IfThenElseZero(hn::Lt(hn::Abs(surplus), splat(infinity<T>)), surplus);
  return sum;
}

/// `add_to` for at most `count` elements.
template <class T>
HWY_INLINE void add_vector_to(T* totals, T* excess, int64_t at, Vector<T> term, int64_t count) {
  const Vector<T> before = load(totals + at, count);
  if (excess == nullptr) return store(hn::Add(before, term), totals + at, count);
  Vector<T> surplus = load(excess + at, count);
  store(compensated_sum(before, surplus, term), totals + at, count);
  store(surplus, excess + at, count);
}

/// Limits x, and lets NaN through, which Highway's Min and Max do not promise.
template <class V, class T = Element<V>>
HWY_INLINE V clamped(V x, T low, T high) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  return hn::Min(splat(high), hn::Max(splat(low), x));  // These give their second operand if one is NaN.
#else
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Min(hn::Max(x, splat(low)), splat(high)));
#endif
}

/// exp(x) as 2^exponent * (1 + excess).
template <class V>
struct SplitExponential {
  using T = Element<V>;
  using Integers = hn::RebindToSigned<Tag<T>>;
  static constexpr bool single = sizeof(T) == 4;
  static constexpr int fraction_bits = std::numeric_limits<T>::digits - 1;

  hn::Vec<Integers> exponent;
  V whole, excess;  ///< The first is the exponent again.

  HWY_INLINE explicit SplitExponential(V x) {
    // Adding 1.5 * 2^fraction_bits rounds to an integer, and leaves it in the low bits.
    const V shifter = splat(T(single ? 0x1.8p23 : 0x1.8p52));
    const V shifted = hn::MulAdd(x, splat(std::numbers::log2e_v<T>), shifter), n = hn::Sub(shifted, shifter);
    whole = n;
    exponent = hn::Sub(hn::BitCast(Integers(), shifted), hn::BitCast(Integers(), shifter));
    // The first part of ln 2 is short enough for its product with n to be exact.
    constexpr long double ln2_high = single ? 0x1.63p-1L : 0x1.62e42fep-1L;
    constexpr auto ln2_low =
        static_cast<T>(single ? std::numbers::ln2_v<long double> - ln2_high : 0x1.f473de6af278fp-30L);
    const V r = hn::NegMulAdd(n, splat(ln2_low), hn::NegMulAdd(n, splat(T(ln2_high)), x));
    // Taylor's series, up to the last term that counts for |r| <= ln(2) / 2.
    constexpr int degree = single ? 7 : 13;
    constexpr auto coefficients = [] {
      std::array<double, degree + 1> inverse_factorials{1};
      for (int k = 1; k <= degree; ++k) inverse_factorials[k] = inverse_factorials[k - 1] / k;
      return inverse_factorials;
    }();
    V series = splat(T(coefficients[degree]));
#pragma GCC unroll 16
    for (int k = degree - 1; k >= 2; --k) series = hn::MulAdd(series, r, splat(T(coefficients[k])));
    excess = hn::MulAdd(series, hn::Mul(r, r), r);
  }

  static HWY_INLINE V power_of_two(hn::Vec<Integers> n) {
    const auto bias = hn::Set(Integers(), std::numeric_limits<T>::max_exponent - 1);
    return hn::BitCast(Tag<T>(), hn::ShiftLeft<fraction_bits>(hn::Add(n, bias)));
  }
};

template <class V, class T = Element<V>>
HWY_INLINE V exponential(V x) {
  constexpr T limit = sizeof(T) == 4 ? 105 : 750;
  const SplitExponential split(clamped(x, -limit, limit));
#if HWY_TARGET <= HWY_AVX3
  const V fraction = hn::Add(split.excess, splat(T(1)));
  if constexpr (sizeof(T) == 4)
    return {_mm512_scalef_ps(fraction.raw, split.whole.raw)};
  else
    return {_mm512_scalef_pd(fraction.raw, split.whole.raw)};
#else
  // Scaling in two halves overflows and underflows where the true result does.
  const auto half = hn::ShiftRight<1>(split.exponent);
  const V first = split.power_of_two(half), second = split.power_of_two(hn::Sub(split.exponent, half));
  return hn::Mul(hn::MulAdd(split.excess, first, first), second);
#endif
}

/// exp(x) - 1, for |x| <= 80.
template <class V, class T = Element<V>>
HWY_INLINE V exponential_less_one(V x) {
  const SplitExponential split(x);
  const V scale = split.power_of_two(split.exponent);
  return hn::MulAdd(scale, split.excess, hn::Sub(scale, splat(T(1))));
}

template <class V, class T = Element<V>>
HWY_INLINE V hyperbolic_tangent(V x) {
  const V e = exponential_less_one(clamped(hn::Abs(hn::Add(x, x)), T(0), T(40)));
  return hn::CopySignToAbs(hn::Div(e, hn::Add(e, splat(T(2)))), x);
}

template <class V, class T = Element<V>>
HWY_INLINE V logistic(V x) {
  const V one = splat(T(1)), small = exponential(hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, splat(T(0))), small, one), hn::Add(one, small));
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
