#include <cmath>
#include <numbers>

#include "weft/ops/builtin.h"
#include "weft/ops/elementwise/unary_op.h"

namespace weft {
namespace detail {
namespace {

using std::numbers::pi;
using Precise = long double;

/// B2, B4 and so on.
constexpr std::array bernoulli{1. / 6,       -1. / 30, 1. / 42,      -1. / 30,    5. / 66,
                               -691. / 2730, 7. / 6,   -3617. / 510, 43867. / 798};

/// The coefficients start with the constant one.
Value polynomial(V t, const std::vector<Precise>& coefficients) {
  Value total = full(t.graph(), {}, coefficients.back(), f64);
  for (size_t k = coefficients.size() - 1; k-- > 0;) total = total * t + coefficients[k];
  return total;
}

/// The polynomial of so many terms that agrees with `f` at Chebyshev's points of [-1, 1].
Value fitted(V t, int terms, Precise (*f)(Precise)) {
  const auto angle = [&](int point) { return std::numbers::pi_v<Precise> * (point + 0.5L) / terms; };
  std::vector<Precise> values(terms), total(terms), chebyshev(terms + 1), before = chebyshev;
  for (int point = 0; point < terms; ++point) values[point] = f(std::cos(angle(point)));
  chebyshev[0] = before[1] = 1;
  for (int k = 0; k < terms; ++k) {
    Precise weight = 0;
    for (int point = 0; point < terms; ++point) weight += values[point] * std::cos(k * angle(point));
    for (int power = 0; power < terms; ++power) total[power] += weight * (k == 0 ? 1 : 2) / terms * chebyshev[power];
    for (int power = 0; power <= terms; ++power)
      before[power] = (power > 0 ? 2 * chebyshev[power - 1] : 0) - before[power];
    std::swap(before, chebyshev);
  }
  return polynomial(t, total);
}

/// Computes in float64. `is_wide` says whether the result needs all of its digits.
template <Value (*function)(V x, bool is_wide)>
Value in_float64(V x) {
  return cast(function(cast(x, f64), x.dtype() == f64), x.dtype());
}

/// exp(x * x) * erfc(x), for x >= 0.
Value scaled_erfc(V x, bool is_wide) {
  const auto flattened = [](Precise t) {
    const Precise z = 4 * (1 + t) / (1 - t);
    if (z < 4) return (1 + 2 * z) * std::erfc(z) * std::exp(z * z);
    Precise fraction = z;  // Laplace's.
    for (int k = 60; k > 0; --k) fraction = z + k / (2 * fraction);
    return (1 + 2 * z) * std::numbers::inv_sqrtpi_v<Precise> / fraction;
  };
  return fitted(1 - 8 / (x + 4), is_wide ? 25 : 13, flattened) * 0.5 / (x + 0.5);
}

/// exp(-rate * x * x), for a rate of 1 or a half. The square of a float32 is exact.
Value bell(V unbounded, double rate, bool is_wide) {
  const Value x = clip(unbounded, -40, 40), head = stop_gradient(cast(cast(x, f32), f64));
  return is_wide ? exp(-rate * square(head)) * exp(rate * (head - x) * (head + x)) : exp(-rate * square(x));
}

Value complementary_error(V x, bool is_wide) {
  const Value tail = scaled_erfc(abs(x), is_wide) * bell(x, 1, is_wide);
  return where(x < 0, 2 - tail, tail);
}

/// The normal distribution's mass beyond |x|, times exp(x * x / 2).
Value scaled_tail(V x, bool is_wide) { return 0.5 * scaled_erfc(where(x < 0, -x, x) * std::sqrt(0.5), is_wide); }

Value log_of_normal(V x, bool is_wide) {
  const Value tail = scaled_tail(x, is_wide);
  return where(x < 0, log(tail) - 0.5 * x * x, log1p(-tail * bell(x, 0.5, is_wide)));
}

/// Higher derivatives go through its polynomial, where no terms cancel, so that has all of its digits.
Value log_of_normal_slope(V x, bool is_wide) {
  const Value tail = scaled_tail(x, true), height = bell(x, 0.5, is_wide);
  return where(x < 0, 1 / tail, height / (1 - tail * height)) / std::sqrt(2 * pi);
}

/// As a function of u = sqrt(4 - log(1 - y * y)), which lies in [2, 6.4], the result over y is nearly straight.
Value inverse_error(V y, bool is_wide) {
  const auto ratio = [](Precise t) {
    const Precise w = std::pow(4.2L + 2.2L * t, 2) - 4, value = std::sqrt(-std::expm1(-w));
    Precise root = 0;
    for (int bit = 2; bit > -68; --bit)
      root += std::erfc(root + std::ldexp(1.0L, bit)) > std::exp(-w) / (1 + value) ? std::ldexp(1.0L, bit) : 0;
    return root / value;
  };
  const Value t = (sqrt(4 - log((1 - y) * (1 + y))) - 4.2L) / 2.2L;
  return y * where(abs(y) == 1, INFINITY, fitted(t, is_wide ? 44 : 22, ratio));
}

Value log_gamma(V x, bool is_wide) {
  // On [1, 8] it is fitted without its two zeros, in a variable that moves the pole at 0 away. Beyond, by Stirling.
  constexpr double middle = 2 * std::numbers::sqrt2, reach = (middle - 1) / (middle + 1);
  const auto without_zeros = [](Precise t) {
    const Precise z = middle * (1 + reach * t) / (1 - reach * t);
    int sign = 0;
    return lgammal_r(z, &sign) / ((z - 1) * (z - 2));
  };
  const Value size = abs(x), logarithm = log(size), is_small = size < 1, z = where(is_small, size + 1, size);
  const Value fit = fitted((z - middle) / ((z + middle) * reach), is_wide ? 28 : 14, without_zeros);
  const Value near = (size - 1) * where(is_small, size, size - 2) * fit - where(is_small, logarithm, 0),
              inverse = 1 / size;
  std::vector<Precise> series;
  for (int k = 1; k <= (is_wide ? 8 : 3); ++k) series.push_back(bernoulli[k - 1] / (2 * k * (2 * k - 1)));
  const Value rest = std::log(2 * pi) / 2 - 0.5 + inverse * polynomial(square(inverse), series);
  const Value positive = where(size < 8, near, (size - 0.5) * (logarithm - 1) + rest);
  const Value reflected = -log(abs(sin(pi * (x - round(x)))) / pi) - logarithm - positive;
  return where(x < 0 && size < INFINITY, reflected, positive);
}

struct Polygamma {
  static constexpr auto signature = "polygamma(x) -> y";
  static constexpr OpTraits traits{.elementwise = true};
  int64_t n = 0;

  void fields(Fields& f) { f.required("n", n); }
  TensorType infer(const TensorType& x) const {
    require_kind(x, floats);
    require(n >= 0 && n <= 100, "n must be from 0 to 100, not {}", n);
    return x;
  }
  Gradients gradient(const Backward& b) const {
    return is_half(b.input().dtype()) ? Gradients() : Gradients{b.dout() * polygamma(n + 1, b.input())};
  }

  Value decompose(V given) const {
    const Value x = cast(given, f64), offset = x - round(x);
    // Its recurrence leads to where the asymptotic series holds.
    const int64_t shift = (given.dtype() == f64 ? 10 : 4) + n;
    const Value y = where(x < 0, 1 - x, x), w = 1 / (y + shift);
    const auto factorial = [](int64_t k) { return std::tgamma(static_cast<Precise>(k + 1)); };
    std::vector<Precise> series;
    for (int k = 1; k <= std::ssize(bernoulli); ++k)
      series.push_back(bernoulli[k - 1] * factorial(2 * k + n - 1) / factorial(2 * k));
    Value total = w * (factorial(n) / 2 + w * polynomial(square(w), series));
    total = n > 0 ? pow(w, n) * (total + factorial(n - 1)) : total - log(y + shift);
    for (int64_t k = shift; k-- > 0;) total += factorial(n) / pow(y + k, n + 1);
    const Value cotangent = sin(pi * (0.5 - abs(offset))) / sin(pi * offset);
    const Value pole = polynomial(n % 2 == 0 ? where(offset == 0, NAN, cotangent) : cotangent, cotangent_derivative());
    return cast(where(x < 0, -total - pole, n % 2 == 0 ? -total : total), given.dtype());
  }

  /// The nth derivative of pi * cot(pi * x), as a polynomial in that cotangent.
  std::vector<Precise> cotangent_derivative() const {
    std::vector<Precise> coefficients{0, pi};
    while (std::ssize(coefficients) < n + 2) {
      const std::vector<Precise> before = std::exchange(coefficients, std::vector<Precise>(coefficients.size() + 1));
      for (size_t k = 1; k < before.size(); ++k) {
        for (const size_t power : {k - 1, k + 1}) coefficients[power] -= pi * before[k] * k;
      }
    }
    return coefficients;
  }
};

struct Hypot : Composed<Hypot> {
  static constexpr auto signature = "hypot(x, y) -> z";
  static constexpr OpTraits traits{.elementwise = true};

  Value decompose(V x, V y) const {
    require_kind(x.type(), floats);
    const Value unit = stop_gradient(maximum(abs(x), abs(y))), is_infinite = abs(x) == INFINITY || abs(y) == INFINITY;
    return where(is_infinite, INFINITY, where(unit == 0, 0, unit * sqrt(square(x / unit) + square(y / unit))));
  }
};

struct XLogY : Composed<XLogY> {
  static constexpr auto signature = "xlogy(x, y) -> z";
  static constexpr OpTraits traits{.elementwise = true};

  Value decompose(V x, V y) const { return x * log(where(x == 0 && (y <= 0 || y == INFINITY), 1, y)); }
};

Value area_cosine(V x) {
  const Value is_large = x > 0x1p30, excess = x - 1;
  return log1p(excess + where(is_large, 0, sqrt(excess) * sqrt(x + 1))) + std::numbers::ln2 * cast(is_large, x.dtype());
}

}  // namespace

void register_special_ops(OpRegistry& ops) {
  add_unary(ops, "acosh", {floats, [](V x, V, V dy) { return dy * rsqrt(x - 1) * rsqrt(x + 1); }, area_cosine});
  add_unary(
      ops, "atanh",
      {floats, [](V x, V, V dy) { return dy / one_less_square(x); }, [](V x) { return 0.5 * (log1p(x) - log1p(-x)); }});
  add_unary(ops, "erfc", {floats, [](V x, V, V dy) { return -dy * erf_slope(x); }, in_float64<complementary_error>});
  add_unary(
      ops, "erfinv",
      {floats, [](V, V y, V dy) { return dy * exp(square(y)) * (std::sqrt(pi) / 2); }, in_float64<inverse_error>});
  add_unary(ops, "log_ndtr",
            {floats, [](V x, V, V dy) { return dy * in_float64<log_of_normal_slope>(x); }, in_float64<log_of_normal>});
  add_unary(ops, "lgamma", {floats, [](V x, V, V dy) { return dy * digamma(x); }, in_float64<log_gamma>});
  add_unary(ops, "digamma",
            {floats, [](V x, V, V dy) { return dy * polygamma(1, x); }, [](V x) { return polygamma(0, x); }});
  ops.add<Polygamma, Hypot, XLogY>();
}

}  // namespace detail

Value acosh(const Located& x) { return detail::apply_unary("acosh", x); }
Value atanh(const Located& x) { return detail::apply_unary("atanh", x); }
Value erfc(const Located& x) { return detail::apply_unary("erfc", x); }
Value erfinv(const Located& x) { return detail::apply_unary("erfinv", x); }
Value log_ndtr(const Located& x) { return detail::apply_unary("log_ndtr", x); }
Value lgamma(const Located& x) { return detail::apply_unary("lgamma", x); }
Value digamma(const Located& x) { return detail::apply_unary("digamma", x); }
Value polygamma(int64_t n, const Located& x) { return apply_to_operands(detail::Polygamma{n}, {x}); }
Value hypot(const Operand& x, const Operand& y) { return apply_to_operands(detail::Hypot{}, {x, y}); }
Value xlogy(const Operand& x, const Operand& y) { return apply_to_operands(detail::XLogY{}, {x, y}); }

}  // namespace weft
