#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/backends/cpu/simd/thin_product.cc"
#include <hwy/foreach_target.h>
// The rest of this file is compiled once for each instruction set.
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
HWY_INLINE std::array<T, group> sums_of(const std::array<Vector<T>, group>& v) {
  std::array<T, group> sums;
#if HWY_TARGET == HWY_SCALAR
  for (int k = 0; k < group; ++k) sums[k] = sum_of(v[k]);
#else
  const Tag<T> d;
  const auto paired = [d](Vector<T> a, Vector<T> b)
                          HWY_ATTR { return hn::Add(hn::InterleaveLower(d, a, b), hn::InterleaveUpper(d, a, b)); };
  if constexpr (sizeof(T) == 4) {
    hn::StoreU(sum_of_blocks(d, paired(paired(v[0], v[2]), paired(v[1], v[3]))), hn::Full128<T>(), sums.data());
  } else {
    hn::StoreU(sum_of_blocks(d, paired(v[0], v[1])), hn::Full128<T>(), sums.data());
    hn::StoreU(sum_of_blocks(d, paired(v[2], v[3])), hn::Full128<T>(), sums.data() + 2);
  }
#endif
  return sums;
}

/// Writes `count` sums, with what is added to them.
template <class T>
HWY_INLINE void finish(const ThinProduct& p, int64_t row, int64_t column, std::array<T, group> sums, int64_t count) {
  const int64_t at = row * p.c_stride + column;
  const auto add = [&](const std::byte* terms, int64_t first) {
    for (int64_t k = 0; terms != nullptr && k < count; ++k) sums[k] += reinterpret_cast<const T*>(terms)[first + k];
  };
  add(p.bias, column);
  add(p.addend, at);
  for (int64_t k = 0; k < count; ++k) reinterpret_cast<T*>(p.c)[at + k] = sums[k];
}

/// Each result is the dot product of two contiguous runs.
template <class T, int rows>
void multiply_columns(const ThinProduct& product) {
  const ThinProduct p = product;
  const T* a = reinterpret_cast<const T*>(p.a);
  for (int64_t column = 0; column < p.columns; column += group) {
    std::array<const T*, group> b;
    std::array<std::array<Vector<T>, group>, rows> sums;
#pragma GCC unroll 4
    for (int k = 0; k < group; ++k) {
      b[k] = reinterpret_cast<const T*>(p.b) + std::min(column + k, p.columns - 1) * p.b_stride;
#pragma GCC unroll 4
      for (int r = 0; r < rows; ++r) sums[r][k] = splat(T(0));
    }
    const auto step = [&](int64_t i, int64_t count) __attribute__((always_inline)) {
#pragma GCC unroll 4
      for (int k = 0; k < group; ++k) {
        __builtin_prefetch(b[k] + group * p.b_stride + i, 0, 2);
        const Vector<T> weights = load(b[k] + i, count);
#pragma GCC unroll 4
        for (int r = 0; r < rows; ++r)
          sums[r][k] = hn::MulAdd(load(a + r * p.a_stride + i, count), weights, sums[r][k]);
      }
    };
    int64_t i = 0;
    for (; i + lanes<T> <= p.depth; i += lanes<T>) step(i, lanes<T>);
    if (i < p.depth) step(i, p.depth - i);
#pragma GCC unroll 4
    for (int r = 0; r < rows; ++r) {
      if (column + group <= p.columns) {
        finish<T>(p, r, column, sums_of<T>(sums[r]), group);
      } else {
        finish<T>(p, r, column, sums_of<T>(sums[r]), p.columns - column);
      }
    }
  }
}

/// Adds a few rows of b at a time into the results, which stay in the first cache.
template <class T, int rows>
void multiply_rows(const ThinProduct& product) {
  const ThinProduct p = product;
  const T *a = reinterpret_cast<const T*>(p.a), *b = reinterpret_cast<const T*>(p.b);
  T* c = reinterpret_cast<T*>(p.c);
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t column = 0; column < p.columns; column += group)
      finish<T>(p, r, column, {}, std::min<int64_t>(group, p.columns - column));
  }
  const auto add_rows = [&]<int height>(int64_t first) __attribute__((always_inline)) {
    for (int64_t j = 0; j < p.columns; j += lanes<T>) {
#pragma GCC unroll 4
      for (int r = 0; r < rows; ++r) {
        Vector<T> sum = load(c + r * p.c_stride + j, p.columns - j);
#pragma GCC unroll 4
        for (int k = 0; k < height; ++k) {
          sum = hn::MulAdd(splat(a[r * p.a_stride + first + k]), load(b + (first + k) * p.b_stride + j, p.columns - j),
                           sum);
        }
        store(sum, c + r * p.c_stride + j, p.columns - j);
      }
    }
  };
  int64_t k = 0;
  for (; k + group <= p.depth; k += group) add_rows.template operator()<group>(k);
  for (; k < p.depth; ++k) add_rows.template operator()<1>(k);
}

template <class T, bool by_columns, int rows = ThinProduct::max_rows>
void multiply_thin(const ThinProduct& p) {
  if constexpr (rows > 1) {
    if (p.rows < rows) return multiply_thin<T, by_columns, rows - 1>(p);
  }
  by_columns ? multiply_columns<T, rows>(p) : multiply_rows<T, rows>(p);
}

ThinMultiply thin_multiply_for(DType dtype, bool by_columns) {
  if (dtype == f32) return by_columns ? multiply_thin<float, true> : multiply_thin<float, false>;
  return by_columns ? multiply_thin<double, true> : multiply_thin<double, false>;
}

}  // namespace
}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::cpu {

HWY_EXPORT(thin_multiply_for);

ThinMultiply thin_multiply(DType dtype, bool by_columns) {
  return HWY_DYNAMIC_DISPATCH(thin_multiply_for)(dtype, by_columns);
}

}  // namespace weft::detail::cpu
#endif
