// Arithmetic on one element of any dtype that C++ has. Integers wrap, bools saturate, and NaN wins.
#pragma once

#include <cmath>
#include <complex>
#include <concepts>
#include <cstdint>
#include <utility>

#include "weft/core/error.h"
#include "weft/core/tensor/visit_dtype.h"

namespace weft::detail {

template <class T>
concept Ordered = std::is_arithmetic_v<T>;
template <class T>
concept Real = Ordered<T> && !std::same_as<T, bool>;
template <class T>
concept Integer = Real<T> && std::integral<T>;
template <class T>
concept Inexact = std::floating_point<T> || ComplexElement<T>;
template <class T>
concept Number = Real<T> || ComplexElement<T>;

/// Integers compute unsigned, where overflow is defined.
template <class T>
using Wrapping = std::conditional_t<std::integral<T>, uint64_t, T>;

struct Add {
  template <class T>
  T operator()(T a, T b) const {
    return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
  }
};

struct Multiply {
  template <class T>
  T operator()(T a, T b) const {
    if constexpr (std::same_as<T, bool>)
      return a && b;
    else
      return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
  }
};

template <class T>
T difference_of(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
}

template <class T>
T negative_of(T a) {
  return static_cast<T>(-static_cast<Wrapping<T>>(a));
}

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

/// A negative exponent gives the quotient rounded toward zero.
template <std::integral T>
T power(T base, T exponent) {
  if (std::cmp_less(exponent, 0) && std::abs(static_cast<double>(base)) != 1) return 0;
  T result = 1;
  for (auto bits = static_cast<std::make_unsigned_t<T>>(exponent); bits != 0; bits >>= 1) {
    if (bits % 2 == 1) result = Multiply()(result, base);
    base = Multiply()(base, base);
  }
  return result;
}

template <class T>
T floored_remainder(T a, T b) {
  T rest;
  if constexpr (std::integral<T>) {
    require(b != 0, "an integer is divided by 0");
    rest = std::cmp_equal(b, -1) ? 0 : a % b;
  } else {
    rest = std::fmod(a, b);
  }
  return rest != 0 && (rest > 0) != (b > 0) ? rest + b : rest;
}

template <std::integral T>
T floored_quotient(T a, T b) {
  if (std::cmp_equal(b, -1)) return negative_of(a);
  const T rest = floored_remainder(a, b);
  return a / b - (rest != a % b ? 1 : 0);
}

template <class T>
T magnitude(T x) requires std::integral<T> {
  return x > 0 ? x : negative_of(x);
}
auto magnitude(Inexact auto x) { return std::abs(x); }

template <Inexact T>
T power(T base, T exponent) {
  return exponent == T(0) ? T(1) : std::pow(base, exponent);
}

/// exp(z) - 1, which keeps its precision near 0.
template <Inexact T>
T exp_less_one(T z) {
  if constexpr (ComplexElement<T>) {
    const auto half_sine = std::sin(z.imag() / 2);
    return {std::expm1(z.real()) * std::cos(z.imag()) - 2 * half_sine * half_sine, std::exp(z).imag()};
  } else {
    return std::expm1(z);
  }
}

/// log(1 + z), which keeps its precision near 0.
template <Inexact T>
T log_of_one_plus(T z) {
  if constexpr (ComplexElement<T>) {
    if (!(std::abs(z) < 0.5)) return std::log(T(z.real() + 1, z.imag()));
    return {std::log1p(z.real() * (2 + z.real()) + z.imag() * z.imag()) / 2, std::atan2(z.imag(), 1 + z.real())};
  } else {
    return std::log1p(z);
  }
}

template <Inexact T>
T logistic_of(T x) {
  return std::real(x) < 0 ? std::exp(x) / (T(1) + std::exp(x)) : T(1) / (T(1) + std::exp(-x));
}

}  // namespace weft::detail
