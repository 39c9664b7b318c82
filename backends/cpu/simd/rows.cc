#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/backends/cpu/simd/rows.cc"
#include <hwy/foreach_target.h>
// The rest of this file is compiled once for each instruction set.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "weft/backends/cpu/kernels/summation.h"
#include "weft/backends/cpu/simd/simd.h"
#include "weft/backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {
namespace {

/// The part of a row that one vector holds.
template <class T>
struct Piece {
  int64_t start, count;

  HWY_INLINE Vector<T> operator()(const T* row) const { return load(row + start, count); }
  HWY_INLINE void put(Vector<T> v, T* row) const { store(v, row + start, count); }
  HWY_INLINE void add(Vector<T> v, T* row) const { put(hn::Add((*this)(row), v), row); }
  /// `v`, with `filler` in the lanes beyond the row.
  HWY_INLINE Vector<T> padded(Vector<T> v, T filler) const {
    return count >= lanes<T> ? v : hn::IfThenElse(hn::FirstN(Tag<T>(), count), v, splat(filler));
  }
};

template <class T, class Body>
HWY_INLINE void each_piece(int64_t length, const Body& body) {
  int64_t start = 0;
  for (; start + lanes<T> <= length; start += lanes<T>) body(Piece<T>{start, lanes<T>});
  if (start < length) body(Piece<T>{start, length - start});
}

/// The sum of `term(piece)` over a row.
template <class T, class Term>
HWY_INLINE T row_sum(int64_t length, const Term& term) {
  constexpr int64_t run = short_sum * lanes<T>;
  Vector<T> total = splat(T(0)), excess = total;
  for (int64_t first = 0; first < length; first += run) {
    Vector<T> sum = splat(T(0));
    each_piece<T>(std::min(run, length - first), [&](Piece<T> p) HWY_ATTR {
      sum = hn::Add(sum, p.padded(term(Piece<T>{first + p.start, p.count}), 0));
    });
    total = first == 0 ? sum : compensated_sum(total, excess, sum);
  }
  return sum_of(total);
}

/// Calls `body(offset)` for each row, then `finish(offset, what body returned)`. Rows go a few at a time, so that
/// the slow sums across lanes overlap.
template <class Body, class Finish>
HWY_INLINE void each_row(const RowBlock& block, const Body& body, const Finish& finish) {
  constexpr int64_t group = 8;
  std::array<decltype(body(0)), group> results;
  for (int64_t first = 0; first < block.rows; first += group) {
    const int64_t count = std::min(group, block.rows - first);
    for (int64_t r = 0; r < count; ++r) results[r] = body((first + r) * block.length);
    for (int64_t r = 0; r < count; ++r) finish((first + r) * block.length, results[r]);
  }
}

template <class T>
HWY_INLINE T row_max(const T* x, int64_t length) {
  Vector<T> largest = splat(-infinity<T>);
  each_piece<T>(length, [&](Piece<T> p) HWY_ATTR { largest = hn::Max(largest, p.padded(p(x), -infinity<T>)); });
  return hn::GetLane(hn::MaxOfLanes(Tag<T>(), largest));
}

/// exp(x) of what is not positive, with 0 for what would be denormal. Masks make many of those, and some CPUs are very
/// slow on them.
template <class V, class T = Element<V>>
HWY_INLINE V weight_of(V x) {
  const auto vanishes = hn::Lt(x, splat(T(sizeof(T) == 4 ? -87 : -708)));
  const SplitExponential split(x);
  const V scale = split.power_of_two(split.exponent);
  return hn::IfThenZeroElse(vanishes, hn::MulAdd(split.excess, scale, scale));
}

template <class T, bool logarithmic>
void softmax(const RowBlock& block) {
  const T* x = block.input<T>(0);
  T* y = block.output<T>(0);
  const int64_t length = block.length;
  each_row(
      block, [=](int64_t row) HWY_ATTR { return row_max(x + row, length); },
      [=](int64_t row, T shift) HWY_ATTR {
        const T total = row_sum<T>(length, [=](Piece<T> p) HWY_ATTR {
          const Vector<T> small = hn::Sub(p(x + row), splat(shift)), weight = weight_of(small);
          p.put(logarithmic ? small : weight, y + row);
          return weight;
        });
        const Vector<T> factor = splat(logarithmic ? std::log(total) : 1 / total);
        each_piece<T>(length, [=](Piece<T> p) HWY_ATTR {
          p.put(logarithmic ? hn::Sub(p(y + row), factor) : hn::Mul(p(y + row), factor), y + row);
        });
      });
}

template <class T, bool logarithmic>
void softmax_grad(const RowBlock& block) {
  const T *y = block.input<T>(0), *dout = block.input<T>(1);
  T* dx = block.output<T>(0);
  const int64_t length = block.length;
  each_row(
      block,
      [=](int64_t row) HWY_ATTR {
        return row_sum<T>(length, [=](Piece<T> p) HWY_ATTR {
          return logarithmic ? p(dout + row) : hn::Mul(p(dout + row), p(y + row));
        });
      },
      [=](int64_t row, T total) HWY_ATTR {
        each_piece<T>(length, [=](Piece<T> p) HWY_ATTR {
          p.put(logarithmic ? hn::NegMulAdd(exponential(p(y + row)), splat(total), p(dout + row))
                            : hn::Mul(p(y + row), hn::Sub(p(dout + row), splat(total))),
                dx + row);
        });
      });
}

/// Scales a row's scores, and hides or shifts them as its mask says.
template <class T>
void apply_mask(const ScoreBlock& block, int64_t row, T* scores, int64_t length) {
  const auto [data, is_bool, row_stride, step] = block.mask;
  const T scale = T(block.scale);
  const auto* flags = reinterpret_cast<const uint8_t*>(data) + row * row_stride;
  const T* shifts = reinterpret_cast<const T*>(data) + row * row_stride;
  if (step != 1) {
    for (int64_t i = 0; i < length; ++i) {
      scores[i] = !is_bool               ? scores[i] * scale + shifts[i * step]
                  : flags[i * step] != 0 ? scores[i] * scale
                                         : -infinity<T>;
    }
    return;
  }
  each_piece<T>(length, [&, is_bool = is_bool](Piece<T> p) HWY_ATTR {
    const Vector<T> scaled = hn::Mul(p(scores), splat(scale));
    if (!is_bool) return p.put(hn::Add(scaled, p(shifts)), scores);
    std::array<bool, lanes<T>> seen{};
    p.count == lanes<T> ? std::memcpy(seen.data(), flags + p.start, lanes<T>)
                        : std::memcpy(seen.data(), flags + p.start, p.count & (lanes<T> - 1));
    p.put(hn::IfThenElse(load_mask<T>(seen.data()), scaled, splat(-infinity<T>)), scores);
  });
}

template <class T>
void attend(const ScoreBlock& block) {
  T* scores = reinterpret_cast<T*>(block.scores);
  const bool is_masked = block.mask.data != nullptr;
  const Vector<T> scale = splat(T(is_masked ? 1 : block.scale));
  const auto seen = [&](int64_t row) { return std::clamp<int64_t>(block.seen + row, 0, block.length); };
  each_row(
      {block.rows, 1, 0},
      [&](int64_t row) HWY_ATTR {
        T* x = scores + row * block.stride;
        if (is_masked) apply_mask(block, row, x, seen(row));
        Vector<T> largest = splat(-infinity<T>);
        each_piece<T>(seen(row), [&](Piece<T> p) HWY_ATTR {
          largest = hn::Max(largest, p.padded(hn::Mul(p(x), scale), -infinity<T>));
        });
        return hn::GetLane(hn::MaxOfLanes(Tag<T>(), largest));
      },
      [&](int64_t row, T largest) HWY_ATTR {
        T* x = scores + row * block.stride;
        // A query that its mask leaves no key gives zeros.
        const Vector<T> shift = splat(is_masked && largest == -infinity<T> ? 0 : largest);
        const T total = row_sum<T>(seen(row), [&](Piece<T> p) HWY_ATTR {
          const Vector<T> weight = p.padded(weight_of(hn::Sub(hn::Mul(load(x + p.start), scale), shift)), 0);
          store(weight, x + p.start);
          return weight;
        });
        const Vector<T> factor = splat(total == 0 ? 0 : 1 / total);
        for (int64_t i = 0; i < block.length; i += lanes<T>)
          store(i < seen(row) ? hn::Mul(load(x + i), factor) : splat(T(0)), x + i);
      });
}

template <class T>
void attend_grad(const ScoreBlock& block, std::byte* gradient) {
  const T* weights = reinterpret_cast<const T*>(block.scores);
  T* dweights = reinterpret_cast<T*>(gradient);
  const Vector<T> scale = splat(T(block.scale));
  each_row(
      {block.rows, block.stride, 0},
      [&](int64_t row) HWY_ATTR {
        return row_sum<T>(block.length,
                          [&](Piece<T> p) HWY_ATTR { return hn::Mul(p(weights + row), p(dweights + row)); });
      },
      [&](int64_t row, T total) HWY_ATTR {
        each_piece<T>(block.length, [&](Piece<T> p) HWY_ATTR {
          p.put(hn::Mul(hn::Mul(p(weights + row), hn::Sub(p(dweights + row), splat(total))), scale), dweights + row);
        });
      });
}

/// What gives a row a mean of 0 and a variance of 1.
template <class T>
struct Standardizer {
  T mean, rest;  ///< The mean is their sum, of which T alone may hold too few digits.
  T inverse_deviation;

  static HWY_INLINE Standardizer of(const T* x, int64_t length, double epsilon) {
    const T mean = row_sum<T>(length, [=](Piece<T> p) HWY_ATTR { return p(x); }) / T(length);
    const T squares = row_sum<T>(length, [=](Piece<T> p) HWY_ATTR {
      const Vector<T> deviation = hn::Sub(p(x), splat(mean));
      return hn::Mul(deviation, deviation);
    });
    const T variance = squares / T(length);
    if (mean * mean <= 4 * variance && variance < infinity<T>) return {mean, 0, 1 / std::sqrt(variance + T(epsilon))};
    return of_remote(x, length, epsilon);
  }

  /// For a row that lies far from 0, where the rounding of its mean would show, or whose squares overflow.
  static HWY_NOINLINE Standardizer of_remote(const T* x, int64_t length, double epsilon) {
    const auto average = [=](const auto& term) HWY_ATTR {
      double total = 0;
#pragma omp simd reduction(+ : total)
      for (int64_t i = 0; i < length; ++i) total += term(double{x[i]} - x[0]);
      return total / static_cast<double>(length);
    };
    const double shift = average([](double offset) { return offset; });
    const double variance = average([=](double offset) { return (offset - shift) * (offset - shift); });
    const T mean = T(x[0] + shift);
    return {mean, T(double{x[0]} - mean + shift), T(1 / std::sqrt(variance + epsilon))};
  }

  HWY_INLINE Vector<T> operator()(Vector<T> x) const {
    return hn::Mul(hn::Sub(hn::Sub(x, splat(mean)), splat(rest)), splat(inverse_deviation));
  }
};

template <class T>
void layer_norm(const RowBlock& block) {
  const T *x = block.input<T>(0), *scale = block.input<T>(1), *bias = block.input<T>(2);
  T* y = block.output<T>(0);
  const int64_t length = block.length;
  each_row(
      block, [&](int64_t row) HWY_ATTR { return Standardizer<T>::of(x + row, length, block.epsilon); },
      [=](int64_t row, Standardizer<T> unit) HWY_ATTR {
        each_piece<T>(length, [=](Piece<T> p) HWY_ATTR {
          const Vector<T> scaled = scale != nullptr ? hn::Mul(unit(p(x + row)), p(scale)) : unit(p(x + row));
          p.put(bias != nullptr ? hn::Add(scaled, p(bias)) : scaled, y + row);
        });
      });
}

template <class T>
void layer_norm_grad(const RowBlock& block) {
  const T *x = block.input<T>(0), *scale = block.input<T>(1), *dout = block.input<T>(2);
  T *dx = block.output<T>(0), *dscale = block.output<T>(1), *dbias = block.output<T>(2);
  const int64_t length = block.length;
  std::fill_n(dscale, length, T(0));
  std::fill_n(dbias, length, T(0));
  each_row(
      block, [&](int64_t row) HWY_ATTR { return Standardizer<T>::of(x + row, length, block.epsilon); },
      [=](int64_t row, Standardizer<T> unit) HWY_ATTR {
        const auto dunit = [=](Piece<T> p)
                               HWY_ATTR { return scale != nullptr ? hn::Mul(p(dout + row), p(scale)) : p(dout + row); };
        const auto along_unit = [=](Piece<T> p) HWY_ATTR { return hn::Mul(dunit(p), unit(p(x + row))); };
        const Vector<T> mean = splat(row_sum<T>(length, dunit) / T(length));
        const Vector<T> slope = splat(row_sum<T>(length, along_unit) / T(length));
        each_piece<T>(length, [=](Piece<T> p) HWY_ATTR {
          const Vector<T> u = unit(p(x + row)), d = p(dout + row);
          const Vector<T> residual = hn::NegMulAdd(u, slope, hn::Sub(dunit(p), mean));
          p.put(hn::Mul(residual, splat(unit.inverse_deviation)), dx + row);
          p.add(hn::Mul(d, u), dscale);
          p.add(d, dbias);
        });
      });
}

template <class T>
constexpr VectorRows row_loops{
    softmax<T, false>,  softmax<T, true>, softmax_grad<T, false>, softmax_grad<T, true>, layer_norm<T>,
    layer_norm_grad<T>, attend<T>,        attend_grad<T>};

const VectorRows* rows_for(DType dtype) { return dtype == f32 ? &row_loops<float> : &row_loops<double>; }

}  // namespace
}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::cpu {

HWY_EXPORT(rows_for);

const VectorRows& vector_rows(DType dtype) { return *HWY_DYNAMIC_DISPATCH(rows_for)(dtype); }

}  // namespace weft::detail::cpu
#endif
