#pragma once

// A number type for code that was written for `double`, Ceres' Jets or CppAD. Running such code on it builds a graph.

#include <cmath>
#include <concepts>
#include <span>
#include <vector>

#include "weft/ops/elementwise/unary.h"

namespace weft {

/// What comparing TracedScalars gives. It is no bool, so an `if` on it does not compile: use `where`.
class TracedCondition {
 public:
  TracedCondition(bool known) : known_(known) {}
  explicit TracedCondition(Value value) : value_(std::move(value)) {}

  TracedCondition operator!() const;
  friend TracedCondition operator&&(const TracedCondition& a, const TracedCondition& b) { return a.both(b); }
  friend TracedCondition operator||(const TracedCondition& a, const TracedCondition& b) { return !(!a).both(!b); }

 private:
  friend class TracedScalar;
  TracedCondition both(const TracedCondition& other) const;

  Value value_;
  bool known_ = false;  // If there is no value.
};

/// A float without axes, or a constant, which takes the dtype of what it meets. It has the arithmetic operators, and
/// the functions of <cmath> that are listed here. Call those without `std::`. <weft/eigen.h> lets Eigen's matrices
/// hold it.
class TracedScalar {
  using T = const TracedScalar&;

 public:
  TracedScalar(double constant = 0) : constant_(constant) {}
  /// Throws unless the value is a float with one element.
  explicit TracedScalar(const Located& value);

  /// Its Value. A constant is made in the graph, and with the dtype, of `like`.
  Value value(const Value& like = {}) const;

  // clang-format off
  friend TracedScalar operator+(T a, T b) { return a.with(Binary::add, b); }
  friend TracedScalar operator-(T a, T b) { return a.with(Binary::subtract, b); }
  friend TracedScalar operator*(T a, T b) { return a.with(Binary::multiply, b); }
  friend TracedScalar operator/(T a, T b) { return a.with(Binary::divide, b); }
  TracedScalar& operator+=(T b) { return *this = *this + b; }
  TracedScalar& operator-=(T b) { return *this = *this - b; }
  TracedScalar& operator*=(T b) { return *this = *this * b; }
  TracedScalar& operator/=(T b) { return *this = *this / b; }
  TracedScalar operator+() const { return *this; }
  TracedScalar operator-() const { return of(neg, [](double x) { return -x; }); }

  friend TracedCondition operator==(T a, T b) { return a.compared(b, false, true); }
  friend TracedCondition operator!=(T a, T b) { return !(a == b); }
  friend TracedCondition operator<(T a, T b) { return a.compared(b, true, false); }
  friend TracedCondition operator<=(T a, T b) { return a.compared(b, true, true); }
  friend TracedCondition operator>(T a, T b) { return b < a; }
  friend TracedCondition operator>=(T a, T b) { return b <= a; }
  friend TracedCondition isnan(T x) { return !(x <= HUGE_VAL); }

  friend TracedScalar abs(T x) { return x.of(weft::abs, std::fabs); }
  friend TracedScalar sqrt(T x) { return x.of(weft::sqrt, std::sqrt); }
  friend TracedScalar exp(T x) { return x.of(weft::exp, std::exp); }
  friend TracedScalar expm1(T x) { return x.of(weft::expm1, std::expm1); }
  friend TracedScalar log(T x) { return x.of(weft::log, std::log); }
  friend TracedScalar log1p(T x) { return x.of(weft::log1p, std::log1p); }
  friend TracedScalar sin(T x) { return x.of(weft::sin, std::sin); }
  friend TracedScalar cos(T x) { return x.of(weft::cos, std::cos); }
  friend TracedScalar tan(T x) { return x.of(weft::tan, std::tan); }
  friend TracedScalar asin(T x) { return x.of(weft::asin, std::asin); }
  friend TracedScalar acos(T x) { return x.of(weft::acos, std::acos); }
  friend TracedScalar atan(T x) { return x.of(weft::atan, std::atan); }
  friend TracedScalar sinh(T x) { return x.of(weft::sinh, std::sinh); }
  friend TracedScalar cosh(T x) { return x.of(weft::cosh, std::cosh); }
  friend TracedScalar tanh(T x) { return x.of(weft::tanh, std::tanh); }
  friend TracedScalar asinh(T x) { return x.of(weft::asinh, std::asinh); }
  friend TracedScalar erf(T x) { return x.of(weft::erf, std::erf); }
  friend TracedScalar floor(T x) { return x.of(weft::floor, std::floor); }
  friend TracedScalar ceil(T x) { return x.of(weft::ceil, std::ceil); }
  friend TracedScalar round(T x) { return x.of(rounded_away, std::round); }
  friend TracedScalar fabs(T x) { return abs(x); }
  friend TracedCondition isfinite(T x) { return abs(x) < HUGE_VAL; }
  friend TracedScalar exp2(T x) { return pow(2, x); }
  friend TracedScalar log2(T x) { return log(x) / log(TracedScalar(2)); }
  friend TracedScalar log10(T x) { return log(x) / log(TracedScalar(10)); }
  friend TracedScalar cbrt(T x) { return chosen(x < 0, -1, 1) * pow(abs(x), 1.0 / 3); }
  friend TracedScalar pow(T a, T b) { return a.with(Binary::pow, b); }
  friend TracedScalar atan2(T a, T b) { return a.with(Binary::atan2, b); }
  friend TracedScalar hypot(T a, T b) { return a.with(Binary::hypot, b); }
  friend TracedScalar fmin(T a, T b) { return chosen(b < a || isnan(a), b, a); }
  friend TracedScalar fmax(T a, T b) { return chosen(a < b || isnan(a), b, a); }
  friend TracedScalar fma(T a, T b, T c) { return a * b + c; }
  // clang-format on

  /// What `where` does.
  static TracedScalar chosen(const TracedCondition& condition, T a, T b);

 private:
  enum class Binary : uint8_t { add, subtract, multiply, divide, pow, atan2, hypot };
  friend Value vector_of(std::span<const TracedScalar> scalars);

  Operand operand() const { return value_.defined() ? Operand(value_) : Operand(constant_); }
  TracedScalar of(Value (*traced)(const Located&), double (*known)(double)) const;
  static Value rounded_away(const Located& x);
  TracedScalar with(Binary op, T other) const;
  TracedCondition compared(T other, bool if_less, bool if_equal) const;

  Value value_;
  double constant_ = 0;  // If there is no value.
};

/// `condition ? a : b`. The side that is not chosen has no say in any derivative.
template <std::same_as<TracedCondition> Condition>
TracedScalar where(const Condition& condition, const TracedScalar& a, const TracedScalar& b) {
  return TracedScalar::chosen(condition, a, b);
}

/// The same for other number types, so that one template serves them all.
template <std::same_as<bool> Condition, class T>
requires requires(T x) {
  { x < x } -> std::same_as<bool>;
}
T where(Condition condition, const T& a, const T& b) { return condition ? a : b; }

/// The elements of a float of constant shape, in row-major order.
std::vector<TracedScalar> scalars_of(const Located& x);

/// The scalars as a 1-D Value. Throws if all are constants, which belong to no graph.
Value vector_of(std::span<const TracedScalar> scalars);

}  // namespace weft
