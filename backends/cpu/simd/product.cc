#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/backends/cpu/simd/product.cc"
#include <hwy/foreach_target.h>
// The rest of this file is compiled once for each instruction set.
#include "weft/backends/cpu/simd/simd.h"
#include "weft/backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {
namespace {

// A tile's sums, one row of b and one element of a must fit in the vector registers.
constexpr int max_vectors = HWY_TARGET <= HWY_AVX3 ? 4 : 2;
constexpr int short_tile = 4;

constexpr int tall_tile(int vectors) { return vectors == max_vectors ? 6 : 8; }

/// Memory that is fetched into the second cache, a step with each row of b. Narrow tiles have no registers to spare.
struct Lookahead {
  const std::byte* address;
  int64_t step;
};

template <class V>
HWY_INLINE V multiply_add(V a, V b, V sum) {
  if constexpr (std::floating_point<Element<V>>) {
    return hn::MulAdd(a, b, sum);
  } else {
#if HWY_TARGET == HWY_SCALAR
    const int64_t pair = int64_t{int16_t(a.raw)} * int16_t(b.raw) + int64_t{a.raw >> 16} * (b.raw >> 16);
    return hn::Add(sum, splat(static_cast<int32_t>(pair)));
#else
    const hn::Repartition<int16_t, Tag<int32_t>> halves;
    V upper = splat(0);
    const V lower =
        hn::ReorderWidenMulAccumulate(Tag<int32_t>(), hn::BitCast(halves, a), hn::BitCast(halves, b), splat(0), upper);
    return hn::Add(sum, hn::RearrangeToOddPlusEven(lower, upper));
#endif
  }
}

/// Computes `height` rows from `first` on, or as many as are left.
/// Inlined into one function, the shapes of tile would crowd each other's addresses out of the registers.
template <class T, int height, int vectors, bool by_columns, bool looks_ahead = false>
HWY_NOINLINE void multiply_tile(const PanelProduct& p, int64_t first, Lookahead ahead = {}) {
  const int64_t last_row = p.rows - 1, last_count = p.columns - (vectors - 1) * lanes<T>;
  const auto count = [last_count](int v) { return v == vectors - 1 ? last_count : lanes<T>; };
  const T* const bias = reinterpret_cast<const T*>(p.bias);
  const T* a[height];               // NOLINT(*-c-arrays): GCC keeps these in registers
  Vector<T> sums[height][vectors];  // NOLINT(*-c-arrays)
#pragma GCC unroll 8
  for (int r = 0; r < height; ++r) {
    a[r] = reinterpret_cast<const T*>(p.a) + p.a_rows[height == short_tile ? std::min(first + r, last_row) : first + r];
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v)
      sums[r][v] = r > 0 ? sums[0][v] : bias != nullptr ? load(bias + v * lanes<T>, count(v)) : splat(T(0));
  }

  // What is added at the end is often far away, in a weight's gradient.
  if (p.addend != nullptr) {
#pragma GCC unroll 8
    for (int r = 0; r < height; ++r) {
      const int64_t row = p.c_rows[height == short_tile ? std::min(first + r, last_row) : first + r];
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v)
        __builtin_prefetch(reinterpret_cast<const T*>(p.addend) + row + v * lanes<T>, 1);
    }
  }
  const T* b = reinterpret_cast<const T*>(p.b);
  const int64_t b_stride = p.b_stride;
#pragma GCC unroll 2
  for (const int64_t *offset = p.a_depths, *end = offset + p.depth; offset != end; ++offset, b += b_stride) {
    if constexpr (looks_ahead) __builtin_prefetch(ahead.address += ahead.step, 0, 2);
    Vector<T> row[vectors];  // NOLINT(*-c-arrays)
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) row[v] = load(b + v * lanes<T>);
#pragma GCC unroll 8
    for (int r = 0; r < height; ++r) {
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v) {
        sums[r][v] = multiply_add(by_columns ? load(a[r] + *offset + v * lanes<T>, count(v)) : splat(a[r][*offset]),
                                  row[v], sums[r][v]);
      }
    }
  }

  T* const c = reinterpret_cast<T*>(p.c);
  const int64_t* const c_rows = p.c_rows + first;
  const T* const addend = reinterpret_cast<const T*>(p.addend);
#pragma GCC unroll 8
  for (int r = 0; r < height; ++r) {
    if (height == short_tile && first + r > last_row) break;
    const int64_t row = c_rows[r];
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) {
      if (addend != nullptr) sums[r][v] = hn::Add(sums[r][v], load(addend + row + v * lanes<T>, count(v)));
      store(sums[r][v], c + row + v * lanes<T>, count(v));
    }
  }
}

template <class T, int vectors>
void multiply(const PanelProduct& p) {
  if constexpr (vectors > 1) {
    if (p.columns <= (vectors - 1) * lanes<T>) return multiply<T, vectors - 1>(p);
  }
  constexpr int tall = tall_tile(vectors);
  int64_t row = 0;
  // Eight rows are two short tiles, where a tall one would leave two.
  const auto takes_tall = [&] { return p.rows - row >= tall && (tall == 8 || p.rows - row != 8); };
  if constexpr (vectors == max_vectors) {
    if (p.next_b != nullptr && takes_tall()) {
      constexpr int64_t row_bytes = vectors * lanes<T> * sizeof(T), line_bytes = 64;
      const int64_t step = std::min(line_bytes, row_bytes / (p.rows / tall));
      for (; takes_tall(); row += tall) {
        multiply_tile<T, tall, vectors, false, true>(p, row, {p.next_b + row / tall * step * p.depth, step});
      }
    }
  }
  for (; takes_tall(); row += tall) multiply_tile<T, tall, vectors, false>(p, row);
  for (; row < p.rows; row += short_tile) multiply_tile<T, short_tile, vectors, false>(p, row);
}

/// Each product takes a load, so taller tiles would gain nothing.
template <class T, int vectors>
void multiply_by_columns(const PanelProduct& p) {
  if constexpr (vectors > 1) {
    if (p.columns <= (vectors - 1) * lanes<T>) return multiply_by_columns<T, vectors - 1>(p);
  }
  for (int64_t row = 0; row < p.rows; row += short_tile) multiply_tile<T, short_tile, vectors, true>(p, row);
}

template <class T>
VectorProduct product() {
  return {lanes<T>, max_vectors * lanes<T>, multiply<T, max_vectors>, multiply_by_columns<T, max_vectors>};
}

}  // namespace

VectorProduct product_for(DType dtype) {
  if (dtype == i32) return {lanes<int32_t>, max_vectors * lanes<int32_t>, multiply<int32_t, max_vectors>, nullptr};
  return dtype == f32 ? product<float>() : product<double>();
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::cpu {

HWY_EXPORT(product_for);

const VectorProduct& vector_product(DType dtype) {
  static const std::array tables{HWY_DYNAMIC_DISPATCH(product_for)(f32), HWY_DYNAMIC_DISPATCH(product_for)(f64),
                                 HWY_DYNAMIC_DISPATCH(product_for)(i32)};
  return tables[dtype == f32 ? 0 : dtype == f64 ? 1 : 2];
}

}  // namespace weft::detail::cpu
#endif
