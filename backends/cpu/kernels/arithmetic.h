// Arithmetic on one element of any dtype that C++ has. Integers wrap, bools saturate, and NaN wins.
#pragma once

#include <complex>
#include <concepts>
#include <cstdint>

namespace weft::detail::cpu {

struct Add {
  template <class T>
  T operator()(T a, T b) const {
    if constexpr (std::integral<T>)
      return static_cast<T>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
    else
      return a + b;
  }
};

struct Subtract {
  template <class T>
  T operator()(T a, T b) const {
    if constexpr (std::integral<T>)
      return static_cast<T>(static_cast<uint64_t>(a) - static_cast<uint64_t>(b));
    else
      return a - b;
  }
};

struct Negate {
  template <class T>
  T operator()(T a) const {
    if constexpr (std::integral<T>)
      return Subtract()(T{}, a);
    else
      return -a;
  }
};

struct Multiply {
  template <class T>
  T operator()(T a, T b) const {
    if constexpr (std::same_as<T, bool>)
      return a && b;
    else if constexpr (std::integral<T>)
      return static_cast<T>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
    else
      return a * b;
  }
};

/// So many float32 terms can be added up plainly, and the sum is still right to about 4e-7.
inline constexpr int64_t short_sum = 16;

/// A step of Kahan's summation. `excess[at]` starts at 0, and keeps what rounding has added to `totals[at]`, for the
/// next term to make up for. `excess` is null for a short sum.
template <class T>
void add_to(T* totals, T* excess, int64_t at, T term) {
  const T before = totals[at];
  if (excess == nullptr) return void(totals[at] = Add()(before, term));
  if constexpr (!std::integral<T>) {
    term -= excess[at];
    totals[at] = before + term;
    const T surplus = totals[at] - before - term;
    excess[at] = surplus * T(0) == T(0) ? surplus : T(0);  // An infinite total must not become NaN.
  }
}

/// What a running total of T is kept in.
template <class T>
using Wide = std::conditional_t<std::same_as<T, float>, double,
                                std::conditional_t<std::same_as<T, std::complex<float>>, std::complex<double>, T>>;

template <class T>
bool is_nan(T x) {
  if constexpr (std::floating_point<T>)
    return __builtin_isnan(x);
  else
    return false;
}

struct Maximum {
  template <class T>
  T operator()(T a, T b) const {
    return a < b || is_nan(b) ? b : a;
  }
};

struct Minimum {
  template <class T>
  T operator()(T a, T b) const {
    return b < a || is_nan(b) ? b : a;
  }
};

}  // namespace weft::detail::cpu
