// The table of scalar ops: all that kernels can compute from elements at one place. Each target reads it. An op of the
// graph that has a row's name gets that row's kernels on every backend.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "weft/backends/loops/arithmetic.h"
#include "weft/core/graph/op/op.h"
#include "weft/ops/checks.h"

namespace weft::detail {

// clang-format off
enum class ScalarOp : uint8_t {
  cast, where,
  equal, not_equal, less, less_equal, maximum, minimum, sign, relu,
  add, subtract, multiply, divide, neg, abs, pow, floor_divide, bitwise_and, remainder, floor, ceil, round, complex, conj, imag,
  sqrt, exp, expm1, log, log1p, sin, cos, tan, asin, acos, atan, atan2, sinh, cosh, tanh, asinh, sigmoid, erf,
  tanh_slope, sigmoid_slope, gelu, gelu_grad, approximate_gelu, approximate_gelu_grad,
};
// clang-format on

/// An op in C, for each kind of its last operand. {0} to {2} are the operands, and {3} is the type of a real number of
/// their precision. It may call the functions of the devices' prelude.
struct CForms {
  std::string_view floats{}, integers{}, bools{}, complexes{};

  std::string_view of(DType dtype) const {
    return dtype == boolean ? bools : is_integer(dtype) ? integers : is_float(dtype) ? floats : complexes;
  }
};

struct ScalarRow {
  ScalarOp op;
  std::string_view name;
  int cost;  ///< In additions.
  CForms c{};
};

/// Calls `row` with each row and its meaning. The meaning's parameters give the op's arity and its kinds of dtype.
/// The first two have none, and each target spells them out. The last ones are short cuts that only vector loops
/// take.
template <class Visitor>
void for_each_scalar_op(const Visitor& row) {
  using enum ScalarOp;
  using std::floating_point;
  constexpr int slow = 10;
  constexpr auto ordered_c = [](std::string_view c, std::string_view of_complexes = {}) {
    return CForms{c, c, c, of_complexes};
  };

  // clang-format off
  row({cast, "cast", 1}, nullptr);
  row({where, "where", 1, ordered_c("{0} ? {1} : {2}", "{0} ? {1} : {2}")}, nullptr);

  row({equal, "equal", 1, ordered_c("{0} == {1}", "{0}.re == {1}.re && {0}.im == {1}.im")},
      [](auto x, auto y) { return x == y; });
  row({not_equal, "not_equal", 1, ordered_c("{0} != {1}", "{0}.re != {1}.re || {0}.im != {1}.im")},
      [](auto x, auto y) { return x != y; });
  row({less, "less", 1, ordered_c("{0} < {1}")}, [](Ordered auto x, auto y) { return x < y; });
  row({less_equal, "less_equal", 1, ordered_c("{0} <= {1}")}, [](Ordered auto x, auto y) { return x <= y; });
  row({maximum, "maximum", 1, ordered_c("{0} < {1} || {1} != {1} ? {1} : {0}")},
      [](Ordered auto x, auto y) { return Maximum()(x, y); });
  row({minimum, "minimum", 1, ordered_c("{1} < {0} || {1} != {1} ? {1} : {0}")},
      [](Ordered auto x, auto y) { return Minimum()(x, y); });
  row({sign, "sign", 1, ordered_c("{0} < 0 ? -1 : {0} > 0")},
      []<Ordered T>(T x) { return std::less<T>()(x, 0) ? T(-1) : T(x > 0); });
  row({relu, "relu", 1, {"{0} < 0 ? 0 : {0}", "{0} < 0 ? 0 : {0}"}}, []<Real T>(T x) { return Maximum()(x, T{}); });

  // Integers compute unsigned, where overflow is defined.
  row({add, "add", 1,
       {"{0} + {1}", "(u64){0} + (u64){1}", "{0} | {1}", "complex_{3}({0}.re + {1}.re, {0}.im + {1}.im)"}}, Add());
  row({subtract, "subtract", 1,
       {"{0} - {1}", "(u64){0} - (u64){1}", {}, "complex_{3}({0}.re - {1}.re, {0}.im - {1}.im)"}},
      [](Number auto x, auto y) { return difference_of(x, y); });
  row({multiply, "multiply", 1, {"{0} * {1}", "(u64){0} * (u64){1}", "{0} & {1}", "product_{3}({0}, {1})"}},
      Multiply());
  row({divide, "divide", 3, {"{0} / {1}", {}, {}, "quotient_{3}({0}, {1})"}},
      [](Inexact auto x, auto y) { return x / y; });
  row({neg, "neg", 1, {"-{0}", "0 - (u64){0}", {}, "complex_{3}(-{0}.re, -{0}.im)"}},
      [](Number auto x) { return negative_of(x); });
  row({abs, "abs", 1, {"fabs({0})", "{0} > 0 ? (u64){0} : 0 - (u64){0}", {}, "hypot({0}.re, {0}.im)"}},
      [](Number auto x) { return magnitude(x); });
  row({pow, "pow", slow, {"pow({0}, {1})", "power_i64({0}, {1})"}}, [](Number auto x, auto y) { return power(x, y); });
  row({floor_divide, "floor_divide", slow, {{}, "quotient_i64({0}, {1})"}},
      [](Integer auto x, auto y) { return floored_quotient(x, y); });
  row({bitwise_and, "bitwise_and", 1, {{}, "{0} & {1}"}}, []<Integer T>(T x, T y) -> T { return x & y; });
  row({remainder, "remainder", slow, {"remainder_{3}({0}, {1})", "remainder_i64({0}, {1})"}},
      [](Real auto x, auto y) { return floored_remainder(x, y); });
  row({floor, "floor", 1, {"floor({0})"}}, [](floating_point auto x) { return std::floor(x); });
  row({ceil, "ceil", 1, {"ceil({0})"}}, [](floating_point auto x) { return std::ceil(x); });
  row({round, "round", 1, {"rint({0})"}}, [](floating_point auto x) { return std::nearbyint(x); });
  row({complex, "complex", 1, {"complex_{3}({0}, {1})"}},
      [](floating_point auto x, auto y) { return std::complex(x, y); });
  row({conj, "conj", 1, {.complexes = "complex_{3}({0}.re, -{0}.im)"}},
      [](ComplexElement auto z) { return std::conj(z); });
  row({imag, "imag", 1, {.complexes = "{0}.im"}}, [](ComplexElement auto z) { return z.imag(); });

  row({sqrt, "sqrt", 3, {"sqrt({0})"}}, [](Inexact auto x) { return std::sqrt(x); });
  row({exp, "exp", slow, {"exp({0})"}}, [](Inexact auto x) { return std::exp(x); });
  row({expm1, "expm1", slow, {"expm1({0})"}}, [](Inexact auto x) { return exp_less_one(x); });
  row({log, "log", slow, {"log({0})"}}, [](Inexact auto x) { return std::log(x); });
  row({log1p, "log1p", slow, {"log1p({0})"}}, [](Inexact auto x) { return log_of_one_plus(x); });
  row({sin, "sin", slow, {"sin({0})"}}, [](Inexact auto x) { return std::sin(x); });
  row({cos, "cos", slow, {"cos({0})"}}, [](Inexact auto x) { return std::cos(x); });
  row({tan, "tan", slow, {"tan({0})"}}, [](Inexact auto x) { return std::tan(x); });
  row({asin, "asin", slow, {"asin({0})"}}, [](Inexact auto x) { return std::asin(x); });
  row({acos, "acos", slow, {"acos({0})"}}, [](Inexact auto x) { return std::acos(x); });
  row({atan, "atan", slow, {"atan({0})"}}, [](Inexact auto x) { return std::atan(x); });
  row({atan2, "atan2", slow, {"atan2({0}, {1})"}}, [](floating_point auto y, auto x) { return std::atan2(y, x); });
  row({sinh, "sinh", slow, {"sinh({0})"}}, [](Inexact auto x) { return std::sinh(x); });
  row({cosh, "cosh", slow, {"cosh({0})"}}, [](Inexact auto x) { return std::cosh(x); });
  row({tanh, "tanh", slow, {"tanh({0})"}}, [](Inexact auto x) { return std::tanh(x); });
  row({asinh, "asinh", slow, {"asinh({0})"}}, [](Inexact auto x) { return std::asinh(x); });
  row({sigmoid, "sigmoid", slow, {"({0} < 0 ? exp(-fabs({0})) : 1) / (1 + exp(-fabs({0})))"}},
      [](Inexact auto x) { return logistic_of(x); });
  row({erf, "erf", slow, {"erf({0})"}}, [](floating_point auto x) { return std::erf(x); });

  row({tanh_slope, "tanh_slope", 3}, nullptr);
  row({sigmoid_slope, "sigmoid_slope", 3}, nullptr);
  row({gelu, "gelu", slow}, nullptr);
  row({gelu_grad, "gelu_grad", slow}, nullptr);
  row({approximate_gelu, "approximate_gelu", slow}, nullptr);
  row({approximate_gelu_grad, "approximate_gelu_grad", slow}, nullptr);
  // clang-format on
}

/// The rows, in the order of the enumerators.
std::span<const ScalarRow> scalar_rows();
inline const ScalarRow& row_of(ScalarOp op) { return scalar_rows()[static_cast<size_t>(op)]; }

/// The row that computes a built-in op, if one does.
std::optional<ScalarOp> scalar_op_of(const Op& op);

/// The dtypes of these kinds that kernels compute in: all but the 16-bit floats.
std::vector<DType> computed_dtypes(Kinds kinds);

/// Whether it can fail: it does on a divisor of 0.
inline bool divides_integers(ScalarOp op, DType dtype) {
  return is_integer(dtype) && (op == ScalarOp::remainder || op == ScalarOp::floor_divide);
}

}  // namespace weft::detail
