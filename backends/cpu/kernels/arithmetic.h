// Arithmetic on one element of any dtype that C++ has. Integers wrap, bools saturate, and NaN wins.
#pragma once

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
