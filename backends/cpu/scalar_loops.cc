#include <cmath>
#include <functional>
#include <utility>

#include "weft/backends/cpu/kernels/arithmetic.h"
#include "weft/backends/cpu/loops.h"
#include "weft/core/tensor/element.h"

namespace weft::detail::cpu {
namespace {

template <class Function, class Result, class... Operands>
void scalar_loop(void* result, const Stream* operands, int64_t count) {
  [&]<size_t... k>(std::index_sequence<k...>) {
    [[maybe_unused]] const std::array<Stream, sizeof...(k)> streams{operands[k]...};
    for (int64_t i = 0; i < count; ++i) {
      static_cast<Result*>(result)[i] = Function()(*streams[k].template at<Operands>(i)...);
    }
  }
  (std::index_sequence_for<Operands...>());
}

template <class T>
struct Rows {
  LoopTable& loops;

  template <class Function>
  void unary(const char* name, Function /*function*/) const {
    using Result = std::invoke_result_t<Function, T>;
    loops[{name, dtype_of<T>(), dtype_of<Result>()}] = scalar_loop<Function, Result, T>;
  }
  template <class Function>
  void binary(const char* name, Function /*function*/) const {
    using Result = std::invoke_result_t<Function, T, T>;
    loops[{name, dtype_of<T>(), dtype_of<Result>()}] = scalar_loop<Function, Result, T, T>;
  }
};

/// A negative exponent gives the quotient rounded toward zero.
template <std::integral T>
T integer_power(T base, T exponent) {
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
  if (std::cmp_equal(b, -1)) return Negate()(a);
  const T rest = floored_remainder(a, b);
  return a / b - (rest != a % b ? 1 : 0);
}

// These two keep their precision near 0, where exp(z) - 1 and log(1 + z) lose it.
template <ComplexElement T>
T complex_expm1(T z) {
  const auto half_sine = std::sin(z.imag() / 2);
  return {std::expm1(z.real()) * std::cos(z.imag()) - 2 * half_sine * half_sine, std::exp(z).imag()};
}

template <ComplexElement T>
T complex_log1p(T z) {
  if (!(std::abs(z) < 0.5)) return std::log(T(z.real() + 1, z.imag()));
  return {std::log1p(z.real() * (2 + z.real()) + z.imag() * z.imag()) / 2, std::atan2(z.imag(), 1 + z.real())};
}

template <class T>
void add_ordered(const Rows<T>& rows) {
  rows.binary("less", std::less<T>());
  rows.binary("less_equal", std::less_equal<T>());
  rows.binary("maximum", Maximum());
  rows.binary("minimum", Minimum());
  rows.unary("sign", [](T x) -> T { return std::less<T>()(x, 0) ? T(-1) : T(x > 0); });
}

template <class T>
void add_reals(const Rows<T>& rows) {
  rows.unary("relu", [](T x) { return Maximum()(x, T{}); });
  rows.binary("remainder", [](T a, T b) { return floored_remainder(a, b); });
}

template <class T>
void add_integers(const Rows<T>& rows) {
  rows.unary("abs", [](T x) { return x > 0 ? x : Negate()(x); });
  rows.binary("pow", [](T a, T b) { return integer_power(a, b); });
  rows.binary("floor_divide", [](T a, T b) { return floored_quotient(a, b); });
}

template <class T>
void add_inexacts(const Rows<T>& rows) {
  rows.binary("divide", std::divides<T>());
  rows.binary("pow", [](T a, T b) { return b == T(0) ? T(1) : std::pow(a, b); });
  rows.unary("abs", [](T x) { return std::abs(x); });
  rows.unary("sqrt", [](T x) { return std::sqrt(x); });
  rows.unary("exp", [](T x) { return std::exp(x); });
  rows.unary("log", [](T x) { return std::log(x); });
  rows.unary("sin", [](T x) { return std::sin(x); });
  rows.unary("cos", [](T x) { return std::cos(x); });
  rows.unary("tan", [](T x) { return std::tan(x); });
  rows.unary("asin", [](T x) { return std::asin(x); });
  rows.unary("acos", [](T x) { return std::acos(x); });
  rows.unary("atan", [](T x) { return std::atan(x); });
  rows.unary("sinh", [](T x) { return std::sinh(x); });
  rows.unary("cosh", [](T x) { return std::cosh(x); });
  rows.unary("tanh", [](T x) { return std::tanh(x); });
  rows.unary("sigmoid",
             [](T x) { return std::real(x) < 0 ? std::exp(x) / (T(1) + std::exp(x)) : T(1) / (T(1) + std::exp(-x)); });
}

template <class T>
void add_floats(const Rows<T>& rows) {
  rows.unary("expm1", [](T x) { return std::expm1(x); });
  rows.unary("log1p", [](T x) { return std::log1p(x); });
  rows.unary("erf", [](T x) { return std::erf(x); });
  rows.unary("floor", [](T x) { return std::floor(x); });
  rows.unary("ceil", [](T x) { return std::ceil(x); });
  rows.unary("round", [](T x) { return std::nearbyint(x); });
  rows.binary("atan2", [](T y, T x) { return std::atan2(y, x); });
  rows.binary("complex", [](T real, T imag) { return std::complex<T>(real, imag); });
}

template <class T>
void add_complexes(const Rows<T>& rows) {
  rows.unary("expm1", [](T z) { return complex_expm1(z); });
  rows.unary("log1p", [](T z) { return complex_log1p(z); });
  rows.unary("conj", [](T z) { return std::conj(z); });
  rows.unary("imag", [](T z) { return z.imag(); });
}

template <class T>
void add_arithmetic(const Rows<T>& rows) {
  rows.binary("add", Add());
  rows.binary("multiply", Multiply());
  rows.binary("equal", std::equal_to<T>());
  rows.binary("not_equal", std::not_equal_to<T>());
  if constexpr (!ComplexElement<T>) add_ordered(rows);
  if constexpr (!std::same_as<T, bool>) {
    rows.unary("neg", Negate());
    rows.binary("subtract", Subtract());
    if constexpr (std::integral<T>)
      add_integers(rows);
    else
      add_inexacts(rows);
    if constexpr (ComplexElement<T>)
      add_complexes(rows);
    else
      add_reals(rows);
    if constexpr (std::floating_point<T>) add_floats(rows);
  }
}

template <class T>
void add_moves(LoopTable& loops, DType dtype) {
  const auto zero = [] { return convert<T>(0); };
  const auto where = [](bool condition, T x, T y) { return condition ? x : y; };
  loops[{"zero", dtype, dtype}] = scalar_loop<decltype(zero), T>;
  loops[{"where", dtype, dtype}] = scalar_loop<decltype(where), T, bool, T, T>;
  for (const DType target : all_dtypes) {
    visit_element(target, [&]<class To>(To) {
      const auto cast = [](T x) { return convert<To>(x); };
      loops[{"cast", dtype, target}] = scalar_loop<decltype(cast), To, T>;
    });
  }
}

}  // namespace

void add_scalar_loops(LoopTable& loops) {
  for (const DType dtype : all_dtypes) {
    visit_element(dtype, [&]<class T>(T) {
      add_moves<T>(loops, dtype);
      if constexpr (!HalfElement<T>) add_arithmetic(Rows<T>{loops});
    });
  }
}

}  // namespace weft::detail::cpu
