#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/backends/cpu/simd/moves.cc"
#include <hwy/foreach_target.h>
// The rest of this file is compiled once for each instruction set.
#include "weft/backends/cpu/kernels/summation.h"
#include "weft/backends/cpu/simd/simd.h"
#include "weft/backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {
namespace {

template <class T>
void copy_rows(std::byte* to, const std::byte* from, const Plane& plane) {
  const Plane p = plane;
  const int64_t whole = p.columns / lanes<T> * lanes<T>, rest = p.columns - whole;
  for (int64_t row = 0; row < p.rows; ++row) {
    T* y = reinterpret_cast<T*>(to) + row * p.to_row;
    const T* x = reinterpret_cast<const T*>(from) + row * p.from_row;
    if (p.from_column == 0) {
      const Vector<T> repeated = splat(*x);
      for (int64_t i = 0; i < whole; i += lanes<T>) store(repeated, y + i);
      if (rest > 0) store(repeated, y + whole, rest);
    } else {
#pragma GCC unroll 2
      for (int64_t i = 0; i < whole; i += lanes<T>) store(load(x + i), y + i);
      if (rest > 0) store(load(x + whole, rest), y + whole, rest);
    }
  }
}

#if HWY_TARGET != HWY_SCALAR
/// Fills each 16 bytes of a vector from a place of its own.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_blocks(D d, const T* from, int64_t stride) {
  constexpr int64_t blocks = hn::MaxLanes(D()) * sizeof(T) / 16;
  if constexpr (blocks == 1) {
    return hn::LoadU(d, from);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_blocks(half, from + blocks / 2 * stride, stride), load_blocks(half, from, stride));
  }
}

/// Transposes 16 bytes of each of `lanes` source columns. Shuffles stay inside 16 bytes, where they are cheapest.
template <class T>
HWY_INLINE void transpose_strip(T* y, int64_t y_stride, const T* x, int64_t x_stride) {
  constexpr int64_t side = 16 / sizeof(T);
  const Tag<T> d;
  const auto a = load_blocks(d, x, side * x_stride), b = load_blocks(d, x + x_stride, side * x_stride);
  if constexpr (side == 2) {
    store(hn::InterleaveLower(d, a, b), y);
    store(hn::InterleaveUpper(d, a, b), y + y_stride);
  } else {
    const auto c = load_blocks(d, x + 2 * x_stride, side * x_stride),
               e = load_blocks(d, x + 3 * x_stride, side * x_stride);
    const auto low_ac = hn::InterleaveLower(d, a, c), low_be = hn::InterleaveLower(d, b, e);
    const auto high_ac = hn::InterleaveUpper(d, a, c), high_be = hn::InterleaveUpper(d, b, e);
    store(hn::InterleaveLower(d, low_ac, low_be), y);
    store(hn::InterleaveUpper(d, low_ac, low_be), y + y_stride);
    store(hn::InterleaveLower(d, high_ac, high_be), y + 2 * y_stride);
    store(hn::InterleaveUpper(d, high_ac, high_be), y + 3 * y_stride);
  }
}
#endif

template <class T>
void transpose(std::byte* to, const std::byte* from, const Plane& plane) {
  const Plane p = plane;
  T* y = reinterpret_cast<T*>(to);
  const T* x = reinterpret_cast<const T*>(from);
  int64_t rows_done = 0, columns_done = 0;
#if HWY_TARGET != HWY_SCALAR
  constexpr int64_t side = 16 / sizeof(T), band = 64;
  rows_done = p.rows / side * side;
  columns_done = p.columns / lanes<T> * lanes<T>;
  for (int64_t first = 0; first < rows_done; first += band) {
    for (int64_t column = 0; column < columns_done; column += lanes<T>) {
      for (int64_t row = first; row < std::min(first + band, rows_done); row += side) {
        transpose_strip(y + row * p.to_row + column, p.to_row, x + column * p.from_column + row, p.from_column);
      }
    }
  }
#endif
  for (int64_t row = columns_done == p.columns ? rows_done : 0; row < p.rows; ++row) {
    for (int64_t column = row < rows_done ? columns_done : 0; column < p.columns; ++column) {
      y[row * p.to_row + column] = x[column * p.from_column + row];
    }
  }
}

/// The sum of `term` of each vector. Short runs are added up in T, and their sums in double.
template <class T, class Term>
HWY_INLINE double row_sum(const T* x, int64_t count, const Term& term) {
  constexpr int64_t step = 4 * lanes<T>;
  double total = 0;
  for (int64_t first = 0; first < count; first += short_sum * step) {
    const int64_t end = std::min(first + short_sum * step, count);
    Vector<T> a = splat(T(0)), b = a, c = a, d = a;
    int64_t i = first;
    for (; i + step <= end; i += step) {
      a = hn::Add(a, term(load(x + i)));
      b = hn::Add(b, term(load(x + i + lanes<T>)));
      c = hn::Add(c, term(load(x + i + 2 * lanes<T>)));
      d = hn::Add(d, term(load(x + i + 3 * lanes<T>)));
    }
    for (; i < end; i += lanes<T>) a = hn::Add(a, term(load(x + i, end - i)));
    total += sum_of(hn::Add(hn::Add(a, b), hn::Add(c, d)));
  }
  return total;
}

template <class T>
double energy(const std::byte* from, int64_t count) {
  return row_sum(reinterpret_cast<const T*>(from), count, [](Vector<T> x) HWY_ATTR { return hn::Mul(x, x); });
}

/// Adds up `rows` rows of `width` vectors, of which the last has `last` elements.
template <int width, class T>
HWY_INLINE void add_columns(T* y, T* excess, int64_t at, const T* x, int64_t rows, int64_t stride, int64_t last) {
  std::array<Vector<T>, width> totals, runs;
  totals.fill(splat(T(0)));
  for (int64_t first = 0; first < rows; first += short_sum) {
    runs.fill(splat(T(0)));
    for (int64_t row = first; row < std::min(first + short_sum, rows); ++row) {
#pragma GCC unroll 4
      for (int k = 0; k < width; ++k) runs[k] = hn::Add(runs[k], load(x + row * stride + k * lanes<T>, last));
    }
#pragma GCC unroll 4
    for (int k = 0; k < width; ++k) totals[k] = hn::Add(totals[k], runs[k]);
  }
#pragma GCC unroll 4
  for (int k = 0; k < width; ++k) add_vector_to(y, excess, at + k * lanes<T>, totals[k], last);
}

template <class T>
void add_rows(std::byte* to, std::byte* excess_bytes, const std::byte* from, const Plane& plane) {
  const Plane p = plane;
  T *y = reinterpret_cast<T*>(to), *excess = reinterpret_cast<T*>(excess_bytes);
  const int64_t run = p.to_row == 0 && p.to_column == 1 ? 8 * short_sum : 1;
  for (int64_t row = 0; row < p.rows; row += run) {
    const T* x = reinterpret_cast<const T*>(from) + row * p.from_row;
    const int64_t at = row * p.to_row, rows = std::min(run, p.rows - row);
    if (p.to_column == 0) {
      add_to(y, excess, at, static_cast<T>(row_sum(x, p.columns, [](Vector<T> v) HWY_ATTR { return v; })));
      continue;
    }
    int64_t i = 0;
    if (rows == 1) {
#pragma GCC unroll 2
      for (; i + lanes<T> <= p.columns; i += lanes<T>) add_vector_to(y, excess, at + i, load(x + i), lanes<T>);
    }
    for (; i + 4 * lanes<T> <= p.columns; i += 4 * lanes<T>)
      add_columns<4>(y, excess, at + i, x + i, rows, p.from_row, lanes<T>);
    for (; i < p.columns; i += lanes<T>) add_columns<1>(y, excess, at + i, x + i, rows, p.from_row, p.columns - i);
  }
}

template <class T>
constexpr VectorMoves move_loops{copy_rows<T>, transpose<T>, add_rows<T>, energy<T>};

const VectorMoves* moves_for(DType dtype) { return dtype == f32 ? &move_loops<float> : &move_loops<double>; }

}  // namespace
}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::cpu {

HWY_EXPORT(moves_for);

const VectorMoves& vector_moves(DType dtype) {
  static const std::array tables{HWY_DYNAMIC_DISPATCH(moves_for)(f32), HWY_DYNAMIC_DISPATCH(moves_for)(f64)};
  return *tables[dtype == f32 ? 0 : 1];
}

}  // namespace weft::detail::cpu
#endif
