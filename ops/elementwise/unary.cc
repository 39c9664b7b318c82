#include "weft/ops/elementwise/unary.h"

#include <numbers>

#include "weft/ops/elementwise/cast_op.h"
#include "weft/ops/elementwise/gelu_constants.h"
#include "weft/ops/elementwise/unary_op.h"
#include "weft/ops/literal.h"
#include "weft/ops/reduce/squared_norm.h"

namespace weft {
namespace detail {
namespace {

struct StopGradient {
  static constexpr auto signature = "stop_gradient(x: constant) -> y";
  static constexpr OpTraits traits{.elementwise = true, .exact = true};

  TensorType infer(const TensorType& x) const { return x; }
  Value decompose(const Value& x) const { return x; }
};

Value abs_gradient(V x, V y, V dy) {
  if (!is_complex(x.dtype())) return dy * sign(x);
  return x / cast(where(y == 0, 1, y), x.dtype()) * cast(where(y == 0, 0, dy), x.dtype());
}

// Where one formula would cancel or overflow, these rules choose between two. Each is exact, so the choice holds at
// higher orders too.
Value asin_slope(V x) { return rsqrt(one_less_square(x)); }

Value atan_slope(V x) {
  const Value is_large = abs(x) > 1, inverse = 1 / where(is_large, x, 1);
  return square(inverse) / (1 + square(where(is_large, inverse, x)));
}

Value asinh_slope(V x) {
  const Value is_large = abs(x) > 1, inverse = 1 / where(is_large, where(real(x) < 0, -x, x), 1);
  return inverse * rsqrt(1 + square(where(is_large, inverse, x)));
}

Value unless_float(V x) { return is_float(x.dtype()) ? Value() : x; }
Value unless_complex(V x) { return is_complex(x.dtype()) ? Value() : x; }

}  // namespace

Value one_less_square(V x) { return where(abs(x) < 0.5, 1 - square(x), (1 - x) * (1 + x)); }
Value erf_slope(V x) { return 2 * std::numbers::inv_sqrtpi * exp(-square(clip(x, -normal_reach, normal_reach))); }

void add_unary(OpRegistry& ops, const std::string& name, const Unary& row) {
  const std::string signature = name + (row.rule != nullptr ? "(x) -> y" : "(x: constant) -> y");
  ops.add(Op(parse_signature(signature, {.elementwise = true}), row));
}

Value apply_unary(std::string_view name, const Located& x) {
  return is_literal(x) ? apply_to_operands(builtin_ops()[name], {x}) : apply_op(builtin_ops()[name], {x}, x.where);
}

Gradients Cast::gradient(const Backward& b) const { return {cast(b.dout(), b.input().dtype())}; }

Value Cast::simplify(const Value& x) const {
  return x.dtype() == dtype ? x : unwidened(x).dtype() == dtype ? unwidened(x) : Value();
}

Value unwidened(const Value& x) {
  if ((x.dtype() != f32 && x.dtype() != f64) || producer(x).op.get_if<Cast>() == nullptr) return x;
  const Value source = input_of(x, 0);
  return is_float(source.dtype()) && source.dtype() < x.dtype() ? source : x;
}

void register_unary_ops(OpRegistry& ops) {
  add_unary(ops, "neg", {numbers, [](V, V, V dy) { return -dy; }});
  add_unary(ops, "abs", {numbers, abs_gradient, nullptr, Unary::Result::real});
  add_unary(ops, "sign", {ordered});
  add_unary(
      ops, "square",
      {numbers, [](V x, V, V dy) { return is_norm(x) ? Value() : 2 * (dy * conj(x)); }, [](V x) { return x * x; }});
  add_unary(ops, "reciprocal",
            {inexacts, [](V, V y, V dy) { return -dy * conj(y) * conj(y); }, [](V x) { return 1 / x; }});
  add_unary(ops, "sqrt", {inexacts, [](V, V y, V dy) { return dy / conj(y + y); }});
  add_unary(ops, "rsqrt",
            {inexacts, [](V, V y, V dy) { return -0.5 * dy * conj(y) * conj(y) * conj(y); },
             [](V x) { return 1 / sqrt(x); }});
  for (const char* name : {"floor", "ceil", "round"}) add_unary(ops, name, {reals, nullptr, unless_float});
  add_unary(ops, "conj", {all_kinds, [](V, V, V dy) { return conj(dy); }, unless_complex});
  add_unary(ops, "real",
            {all_kinds, [](V x, V, V dy) { return cast(dy, x.dtype()); },
             [](V x) { return cast(x, real_dtype(x.dtype())); }, Unary::Result::real});
  add_unary(ops, "imag", {complexes, [](V, V, V dy) { return complex(0, dy); }, nullptr, Unary::Result::real});
  add_unary(ops, "exp", {inexacts, [](V, V y, V dy) { return dy * conj(y); }});
  add_unary(ops, "expm1", {inexacts, [](V x, V, V dy) { return dy * conj(exp(x)); }});
  add_unary(ops, "log", {inexacts, [](V x, V, V dy) { return dy / conj(x); }});
  add_unary(ops, "log1p", {inexacts, [](V x, V, V dy) { return dy / conj(1 + x); }});
  add_unary(ops, "sin", {inexacts, [](V x, V, V dy) { return dy * conj(cos(x)); }});
  add_unary(ops, "cos", {inexacts, [](V x, V, V dy) { return -dy * conj(sin(x)); }});
  add_unary(ops, "tan", {inexacts, [](V, V y, V dy) { return dy * conj(1 + square(y)); }});
  add_unary(ops, "asin", {inexacts, [](V x, V, V dy) { return dy * conj(asin_slope(x)); }});
  add_unary(ops, "acos", {inexacts, [](V x, V, V dy) { return -dy * conj(asin_slope(x)); }});
  add_unary(ops, "atan", {inexacts, [](V x, V, V dy) { return dy * conj(atan_slope(x)); }});
  add_unary(ops, "sinh", {inexacts, [](V x, V, V dy) { return dy * conj(cosh(x)); }});
  add_unary(ops, "cosh", {inexacts, [](V x, V, V dy) { return dy * conj(sinh(x)); }});
  add_unary(ops, "tanh", {inexacts, [](V x, V y, V dy) { return dy * conj(tanh_slope(x, y)); }});
  add_unary(ops, "asinh", {inexacts, [](V x, V, V dy) { return dy * conj(asinh_slope(x)); }});
  add_unary(ops, "erf", {floats, [](V x, V, V dy) { return dy * erf_slope(x); }});
  ops.add<StopGradient, Cast>();
}

}  // namespace detail

using detail::apply_unary;

Value neg(const Located& x) { return apply_unary("neg", x); }
Value abs(const Located& x) { return apply_unary("abs", x); }
Value sign(const Located& x) { return apply_unary("sign", x); }
Value square(const Located& x) { return apply_unary("square", x); }
Value reciprocal(const Located& x) { return apply_unary("reciprocal", x); }
Value rsqrt(const Located& x) { return apply_unary("rsqrt", x); }
Value sqrt(const Located& x) { return apply_unary("sqrt", x); }
Value exp(const Located& x) { return apply_unary("exp", x); }
Value expm1(const Located& x) { return apply_unary("expm1", x); }
Value log(const Located& x) { return apply_unary("log", x); }
Value log1p(const Located& x) { return apply_unary("log1p", x); }
Value sin(const Located& x) { return apply_unary("sin", x); }
Value cos(const Located& x) { return apply_unary("cos", x); }
Value tan(const Located& x) { return apply_unary("tan", x); }
Value asin(const Located& x) { return apply_unary("asin", x); }
Value acos(const Located& x) { return apply_unary("acos", x); }
Value atan(const Located& x) { return apply_unary("atan", x); }
Value sinh(const Located& x) { return apply_unary("sinh", x); }
Value cosh(const Located& x) { return apply_unary("cosh", x); }
Value tanh(const Located& x) { return apply_unary("tanh", x); }
Value asinh(const Located& x) { return apply_unary("asinh", x); }
Value erf(const Located& x) { return apply_unary("erf", x); }
Value floor(const Located& x) { return apply_unary("floor", x); }
Value ceil(const Located& x) { return apply_unary("ceil", x); }
Value round(const Located& x) { return apply_unary("round", x); }
Value imag(const Located& x) { return apply_unary("imag", x); }
Value stop_gradient(const Located& x) { return apply_op(detail::StopGradient{}, {x}, x.where); }
Value real(const Located& x) { return is_complex(x.dtype()) ? apply_unary("real", x) : Value(x); }
Value conj(const Located& x) { return is_complex(x.dtype()) ? apply_unary("conj", x) : Value(x); }

Value cast(const Located& x, DType dtype) {
  if (detail::is_literal(x)) return detail::literal_as(x, dtype);
  return x.dtype() == dtype ? Value(x) : apply_op(detail::Cast{dtype}, {x}, x.where);
}

}  // namespace weft
