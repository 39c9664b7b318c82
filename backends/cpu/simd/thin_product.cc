#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/backends/cpu/simd/thin_product.cc"
#include <hwy/foreach_target.h>
// The rest of this file is compiled once for each instruction set.
#include <cstring>

#include "weft/backends/cpu/simd/simd.h"
#include "weft/backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {
namespace {

constexpr int group = 4;

#if HWY_TARGET != HWY_SCALAR
/// The sum of a vector's 16-byte blocks.
template <class D>
HWY_INLINE auto sum_of_blocks(D /*d*/, hn::Vec<D> v) {
  if constexpr (hn::MaxLanes(D()) * sizeof(hn::TFromD<D>) <= 16) {
    return v;
  } else {
    const hn::Half<D> half;
    return sum_of_blocks(half, hn::Add(hn::LowerHalf(half, v), hn::UpperHalf(half, v)));
  }
}

#endif

/// The sum of each vector's lanes, which takes fewer shuffles for four than for each alone.
template <class T>
HWY_INLINE void store_sums(const Vector<T>* v, T* sums) {
#if HWY_TARGET == HWY_SCALAR
  for (int k = 0; k < group; ++k) sums[k] = sum_of(v[k]);
#else
  const Tag<T> d;
  const auto paired = [d](Vector<T> a, Vector<T> b)
                          HWY_ATTR { return hn::Add(hn::InterleaveLower(d, a, b), hn::InterleaveUpper(d, a, b)); };
  if constexpr (sizeof(T) == 4) {
    hn::StoreU(sum_of_blocks(d, paired(paired(v[0], v[2]), paired(v[1], v[3]))), hn::Full128<T>(), sums);
  } else {
    hn::StoreU(sum_of_blocks(d, paired(v[0], v[1])), hn::Full128<T>(), sums);
    hn::StoreU(sum_of_blocks(d, paired(v[2], v[3])), hn::Full128<T>(), sums + 2);
  }
#endif
}

/// At most `count` stored elements as a vector of T, before any scale.
template <class T, class Stored>
HWY_INLINE Vector<T> widened(const Stored* from, int64_t count = lanes<T>) {
  if constexpr (std::same_as<Stored, T>) {
    return load(from, count);
  } else {
    const hn::Rebind<Stored, Tag<T>> narrow;
    std::array<Stored, lanes<T>> rest{};
    if (HWY_UNLIKELY(count < lanes<T>))
      from = static_cast<Stored*>(std::memcpy(rest.data(), from, std::max<int64_t>(count, 0) * sizeof(Stored)));
    if constexpr (std::same_as<Stored, int8_t>) {
      return hn::ConvertTo(Tag<T>(), hn::PromoteTo(hn::RebindToSigned<Tag<T>>(), hn::LoadU(narrow, from)));
    } else {
      return hn::PromoteTo(Tag<T>(), hn::LoadU(narrow, from));
    }
  }
}

/// Calls `use(i, vector)` along a contiguous run of weights.
template <class T, class Stored, class Use>
HWY_INLINE void along_run(const Weights& weights, int64_t offset, int64_t count, const Use& use) {
  const Stored* run = reinterpret_cast<const Stored*>(weights.elements) + offset;
  if constexpr (std::same_as<Stored, int8_t>) {
    const float* scale = weights.scales + offset / weights.block;
    for (int64_t i = 0, end = weights.block - offset % weights.block; i < count; end += weights.block, ++scale) {
      for (; i < std::min(end, count); i += lanes<T>) use(i, hn::Mul(widened<T>(run + i), splat(*scale)));
    }
  } else {
    for (int64_t i = 0; i < count; i += lanes<T>) use(i, widened<T>(run + i, count - i));
  }
}

template <class T, class Stored>
void widen(std::byte* to, const Weights& from, int64_t offset, const Plane& plane) {
  for (int64_t row = 0; row < plane.rows; ++row) {
    T* target = reinterpret_cast<T*>(to) + row * plane.to_row;
    along_run<T, Stored>(from, offset + row * plane.from_row, plane.columns,
                         [&](int64_t i, Vector<T> v) HWY_ATTR { store(v, target + i, plane.columns - i); });
  }
}

/// What is added to at most `count` results.
template <class T>
HWY_INLINE Vector<T> start_of(const ThinProduct& p, int64_t row, int64_t column, int64_t count) {
  const Vector<T> bias = p.bias != nullptr ? load(reinterpret_cast<const T*>(p.bias) + column, count) : splat(T(0));
  if (p.addend == nullptr) return bias;
  return hn::Add(bias, load(reinterpret_cast<const T*>(p.addend) + row * p.c_stride + column, count));
}

/// The dot products of one row of a with `width` columns of b. Further rows find those in the cache.
template <class T, class Stored, int width>
HWY_INLINE void dot_products(const ThinProduct& p, const T* a, int64_t first, bool prefetches, T* results) {
  constexpr int64_t stretch =
      std::same_as<Stored, int8_t> ? Weights::block_granule : std::max<int64_t>(64 / sizeof(Stored), lanes<T>);
  const Stored* b = reinterpret_cast<const Stored*>(p.b.elements) + first;
  const int64_t stride = p.b_stride, depth = p.depth;
  std::array<Vector<T>, width> sums;
#pragma GCC unroll 8
  for (int k = 0; k < width; ++k) sums[k] = splat(T(0));
  const float* scales = p.b.scales != nullptr ? p.b.scales + first / p.b.block : nullptr;
  const int64_t scale_stride = scales != nullptr ? stride / p.b.block : 0;
  // The next columns are fetched in the order in which they lie.
  const Stored* ahead = b + 2 * width * stride;
  int64_t i = 0;
  for (int64_t block_end = p.b.block; i + stretch <= depth; i += stretch, ahead += width * stretch) {
    if (std::same_as<Stored, int8_t> && i == block_end) block_end += p.b.block, ++scales;
#pragma GCC unroll 8
    for (int k = 0; k < width; ++k) {
      if (prefetches && k * stretch * sizeof(Stored) % 64 == 0) __builtin_prefetch(ahead + k * stretch, 0, 2);
      Vector<T> sum = std::same_as<Stored, int8_t> ? splat(T(0)) : sums[k];
#pragma GCC unroll 4
      for (int64_t j = 0; j < stretch; j += lanes<T>)
        sum = hn::MulAdd(load(a + i + j), widened<T>(b + k * stride + i + j), sum);
      sums[k] = std::same_as<Stored, int8_t> ? hn::MulAdd(sum, splat(T(scales[k * scale_stride])), sums[k]) : sum;
    }
  }
  for (; !std::same_as<Stored, int8_t> && i < depth; i += lanes<T>) {
#pragma GCC unroll 8
    for (int k = 0; k < width; ++k)
      sums[k] = hn::MulAdd(load(a + i, depth - i), widened<T>(b + k * stride + i, depth - i), sums[k]);
  }
  if constexpr (width == 1) {
    *results = sum_of(sums[0]);
  } else {
#pragma GCC unroll 2
    for (int k = 0; k < width; k += group) store_sums<T>(&sums[k], results + k);
  }
}

template <class T, class Stored>
void multiply_columns(const ThinProduct& p) {
  constexpr int64_t width = 2 * group, chunk = 64, in_cache = 256 << 10;
  const bool is_large = p.columns * p.depth * int64_t{sizeof(Stored)} > in_cache / 4;
  std::array<std::array<T, chunk>, ThinProduct::max_rows> results;
  for (int64_t start = 0; start < p.columns; start += chunk) {
    const int64_t count = std::min(chunk, p.columns - start);
    for (int64_t j = 0, taken = 0; j < count; j += taken) {
      taken = count - j >= width ? width : count - j >= group ? group : 1;
      for (int64_t r = 0; r < p.rows; ++r) {
        const T* a = reinterpret_cast<const T*>(p.a) + r * p.a_stride;
        const int64_t first = p.b_offset + (start + j) * p.b_stride;
        taken == width&& is_large&& r == 0 ? dot_products<T, Stored, width>(p, a, first, true, &results[r][j])
        : taken == width                   ? dot_products<T, Stored, width>(p, a, first, false, &results[r][j])
        : taken == group                   ? dot_products<T, Stored, group>(p, a, first, false, &results[r][j])
                                           : dot_products<T, Stored, 1>(p, a, first, false, &results[r][j]);
      }
    }
    for (int64_t r = 0; r < p.rows; ++r) {
      for (int64_t j = 0; j < count; j += lanes<T>) {
        store(hn::Add(load(&results[r][j], count - j), start_of<T>(p, r, start + j, count - j)),
              reinterpret_cast<T*>(p.c) + r * p.c_stride + start + j, count - j);
      }
    }
  }
}

/// Adds each row of b into the results, which stay in the first cache.
template <class T, class Stored>
void multiply_rows(const ThinProduct& product) {
  const ThinProduct p = product;
  const auto results = [&](int64_t r) { return reinterpret_cast<T*>(p.c) + r * p.c_stride; };
  for (int64_t r = 0; r < p.rows; ++r) {
    for (int64_t j = 0; j < p.columns; j += lanes<T>)
      store(start_of<T>(p, r, j, p.columns - j), results(r) + j, p.columns - j);
  }
  for (int64_t k = 0; k < p.depth; ++k) {
    for (int64_t r = 0; r < p.rows; ++r) {
      const Vector<T> factor = splat(reinterpret_cast<const T*>(p.a)[r * p.a_stride + k]);
      along_run<T, Stored>(p.b, p.b_offset + k * p.b_stride, p.columns,
                           [&, c = results(r)](int64_t j, Vector<T> v) HWY_ATTR {
                             store(hn::MulAdd(factor, v, load(c + j, p.columns - j)), c + j, p.columns - j);
                           });
    }
  }
}

template <class T, class Stored>
WeightLoops loops_of() {
  return {multiply_columns<T, Stored>, multiply_rows<T, Stored>, widen<T, Stored>};
}

WeightLoops weight_loops_for(DType stored) {
  // Without vectors, Highway's conversion of float16 loses infinities.
#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
  if (stored == f16) return loops_of<float, hwy::float16_t>();
  if (stored == bf16) return loops_of<float, hwy::bfloat16_t>();
  if (stored == i8) return loops_of<float, int8_t>();
#endif
  return stored == f32 ? loops_of<float, float>() : stored == f64 ? loops_of<double, double>() : WeightLoops{};
}

}  // namespace
}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::cpu {

HWY_EXPORT(weight_loops_for);

WeightLoops weight_loops(DType stored) { return HWY_DYNAMIC_DISPATCH(weight_loops_for)(stored); }

}  // namespace weft::detail::cpu
#endif
