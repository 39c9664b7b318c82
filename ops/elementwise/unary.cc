#include "weft/ops/elementwise/unary.h"

#include <numbers>

#include "weft/core/graph/node.h"
#include "weft/ops/elementwise/unary_op.h"

namespace weft {
namespace detail {
namespace {

using V = const Value&;

struct Cast {
  static constexpr auto signature = "cast(x) -> y";
  static constexpr OpTraits traits{.elementwise = true};
  DType dtype = f32;

  void fields(Fields& f) { f.required("dtype", dtype); }
  TensorType infer(const TensorType& x) const { return {dtype, x.shape}; }
  Gradients gradient(const Backward& b) const { return {cast(b.dout(), b.input().dtype())}; }
  Value simplify(const Value& x) const { return x.dtype() == dtype ? x : Value(); }
};

Value abs_gradient(V x, V y, V dy) {
  if (!is_complex(x.dtype())) return dy * sign(x);
  return x * cast(where(y == 0, 0, dy / where(y == 0, 1, y)), x.dtype());
}

Value unless_float(V x) { return is_float(x.dtype()) ? Value() : x; }
Value unless_complex(V x) { return is_complex(x.dtype()) ? Value() : x; }

void register_algebra(OpRegistry& ops) {
  add_unary(ops, "neg", {numbers, [](V, V, V dy) { return -dy; }});
  add_unary(ops, "abs", {numbers, abs_gradient, nullptr, Unary::Result::real});
  add_unary(ops, "sign", {ordered});
  add_unary(ops, "square", {numbers, [](V x, V, V dy) { return dy * conj(x + x); }, [](V x) { return x * x; }});
  add_unary(ops, "reciprocal",
            {inexacts, [](V, V y, V dy) { return -dy * conj(square(y)); }, [](V x) { return 1 / x; }});
  add_unary(ops, "sqrt", {inexacts, [](V, V y, V dy) { return dy / conj(y + y); }});
  add_unary(ops, "rsqrt",
            {inexacts, [](V, V y, V dy) { return dy * conj(-0.5 * y * y * y); }, [](V x) { return 1 / sqrt(x); }});
  for (const char* name : {"floor", "ceil", "round"}) add_unary(ops, name, {reals, nullptr, unless_float});
  add_unary(ops, "conj", {all_kinds, [](V, V, V dy) { return conj(dy); }, unless_complex});
  add_unary(ops, "real",
            {all_kinds, [](V x, V, V dy) { return cast(dy, x.dtype()); },
             [](V x) { return cast(x, real_dtype(x.dtype())); }, Unary::Result::real});
  add_unary(ops, "imag", {complexes, [](V, V, V dy) { return complex(0, dy); }, nullptr, Unary::Result::real});
  ops.add<StopGradient>();
}

void register_analysis(OpRegistry& ops) {
  add_unary(ops, "exp", {inexacts, [](V, V y, V dy) { return dy * conj(y); }});
  add_unary(ops, "expm1", {inexacts, [](V x, V, V dy) { return dy * conj(exp(x)); }});
  add_unary(ops, "log", {inexacts, [](V x, V, V dy) { return dy / conj(x); }});
  add_unary(ops, "log1p", {inexacts, [](V x, V, V dy) { return dy / conj(1 + x); }});
  add_unary(ops, "sin", {inexacts, [](V x, V, V dy) { return dy * conj(cos(x)); }});
  add_unary(ops, "cos", {inexacts, [](V x, V, V dy) { return -dy * conj(sin(x)); }});
  add_unary(ops, "tan", {inexacts, [](V, V y, V dy) { return dy * conj(1 + square(y)); }});
  add_unary(ops, "asin", {inexacts, [](V x, V, V dy) { return dy * conj(rsqrt(1 - square(x))); }});
  add_unary(ops, "acos", {inexacts, [](V x, V, V dy) { return -dy * conj(rsqrt(1 - square(x))); }});
  add_unary(ops, "atan", {inexacts, [](V x, V, V dy) { return dy / conj(1 + square(x)); }});
  add_unary(ops, "sinh", {inexacts, [](V x, V, V dy) { return dy * conj(cosh(x)); }});
  add_unary(ops, "cosh", {inexacts, [](V x, V, V dy) { return dy * conj(sinh(x)); }});
  add_unary(ops, "tanh", {inexacts, [](V, V y, V dy) { return dy * conj(1 - square(y)); }});
  add_unary(ops, "erf", {floats, [](V x, V, V dy) { return dy * (2 * std::numbers::inv_sqrtpi * exp(-square(x))); }});
}

}  // namespace

void add_unary(OpRegistry& ops, const std::string& name, const Unary& row) {
  const std::string signature = name + (row.rule != nullptr ? "(x) -> y" : "(x: constant) -> y");
  ops.add(Op(parse_signature(signature, {.elementwise = true}), row));
}

Value apply_unary(std::string_view name, const Located& x) { return apply_op(builtin_ops()[name], {x}, x.where); }

void register_unary_ops(OpRegistry& ops) {
  register_algebra(ops);
  register_analysis(ops);
  ops.add<Cast>();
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
Value erf(const Located& x) { return apply_unary("erf", x); }
Value floor(const Located& x) { return apply_unary("floor", x); }
Value ceil(const Located& x) { return apply_unary("ceil", x); }
Value round(const Located& x) { return apply_unary("round", x); }
Value imag(const Located& x) { return apply_unary("imag", x); }
Value stop_gradient(const Located& x) { return apply_op(detail::StopGradient{}, {x}, x.where); }
Value real(const Located& x) { return is_complex(x.dtype()) ? apply_unary("real", x) : Value(x); }
Value conj(const Located& x) { return is_complex(x.dtype()) ? apply_unary("conj", x) : Value(x); }

Value cast(const Located& x, DType dtype) {
  return x.dtype() == dtype ? Value(x) : apply_op(detail::Cast{dtype}, {x}, x.where);
}

}  // namespace weft
