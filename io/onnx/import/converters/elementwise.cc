#include <limits>

#include "weft/io/onnx/import/call.h"
#include "weft/ops/elementwise/binary_op.h"

namespace weft::detail::onnx {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

template <Value (*function)(const Located&)>
Value unary(C c) {
  return function(c[0]);
}

/// Before opset 7 the second operand could start at an `axis` of the first.
Value second(C c) {
  c.ignore("broadcast");
  const auto* axis = c.find<int64_t>("axis");
  if (axis == nullptr || c[1].rank() >= c[0].rank()) return c[1];
  return Aligned{normalize_axis(*axis, c[0].type())}.aligned(c[1], c[0].rank());
}

template <Value (*function)(const Operand&, const Operand&)>
Value binary(C c) {
  return function(c[0], second(c));
}

template <Value (*function)(const Operand&, const Operand&)>
Value variadic(C c) {
  Value result = c[0];
  for (V next : c.inputs(1)) result = function(result, next);
  return result;
}

/// Integers are divided toward zero.
Value quotient(const Operand& x, V y) {
  if (!is_integer(y.dtype())) return x / y;
  const Value floored = floor_divide(x, y);
  return floored + cast(floored < 0 && floored * y != x, y.dtype());
}

Value modulo(C c) {
  V x = c[0], y = c[1];
  if (!c.flag("fmod")) return remainder(x, y);
  return is_integer(x.dtype()) ? x - quotient(x, y) * y : sign(x) * remainder(abs(x), abs(y));
}

Value power(C c) {
  const Value &x = c[0], y = second(c);
  const bool widens = is_integer(x.dtype()) && is_float(y.dtype());
  return widens ? cast(pow(cast(x, f64), cast(y, f64)), x.dtype()) : pow(x, cast(y, x.dtype()));
}

Value clipped(C c) {
  V x = c[0];
  if (c.opset() < 11) return clip(x, c.real("min", -infinity), c.real("max", infinity));
  Value y = x;
  if (c.has(1)) y = where(y < as_scalar(c[1]), as_scalar(c[1]), y);
  if (c.has(2)) y = where(y > as_scalar(c[2]), as_scalar(c[2]), y);
  return y;
}

/// Weft's `sign` makes 0 of a NaN.
Value signum(C c) { return is_float(c[0].dtype()) ? where(isnan(c[0]), stop_gradient(c[0]), sign(c[0])) : sign(c[0]); }

/// x * gate, which stays 0 where the gate has closed on an infinite x.
Value gated(V x, V gate) { return where(x == -infinity, 0, x) * gate; }

Value is_infinite(C c) {
  const Value never = zeros(c.graph(), c[0].shape(), boolean);
  return (c.flag("detect_positive", true) ? c[0] == infinity : never) ||
         (c.flag("detect_negative", true) ? c[0] == -infinity : never);
}

Value converted(C c, DType dtype) {
  for (const char* of_8_bit_floats : {"saturate", "round_mode"}) c.ignore(of_8_bit_floats);
  return cast(c[0], dtype);
}

Value hard_sigmoid(V x, double alpha, double beta) { return clip(alpha * x + beta, 0, 1); }

Value parametric_relu(C c) {
  // Before opset 7 a list of slopes had one for each channel.
  const bool per_channel = c.opset() < 7 && c[1].rank() == 1 && c[0].rank() > 1;
  return where(c[0] < 0, c[0] * (per_channel ? along(c[1], 1, c[0].rank()) : c[1]), c[0]);
}

Value shrink(C c) {
  const double bias = c.real("bias", 0), limit = c.real("lambd", 0.5);
  const Value x = is_float(c[0].dtype()) ? c[0] : cast(c[0], f64);
  return cast(where(x < -limit, x + bias, where(x > limit, x - bias, 0)), c[0].dtype());
}

/// The scale or the zero point of a quantized tensor: one number, or one for each place along the axis.
Value quantization(C c, size_t position) {
  const int64_t axis = c.integer("axis", 1);
  if (const int64_t block = c.integer("block_size", 0); block != 0)
    return gather(c[position], floor_divide(arange(c.graph(), c[0].dim(axis)), block), axis);
  if (c[position].type().count() == 1) return as_scalar(c[position]);
  return along(c[position], normalize_axis(axis, c[0].type()), c[0].rank());
}

Value saturated(V x, DType dtype) {
  require(dtype == u8 || dtype == i8 || dtype == i16, "cannot quantize to {}", dtype);
  const int64_t levels = int64_t{1} << (8 * size_of(dtype)), lowest = dtype == u8 ? 0 : -levels / 2;
  return cast(clip(x, lowest, lowest + levels - 1), dtype);
}

Value quantize(C c) {
  c.ignore("saturate");
  const int64_t code = c.integer("output_dtype", 0);
  const DType precision = c.integer("precision", 0) != 0 ? c.dtype("precision", f32)
                          : c.opset() >= 23              ? c[1].dtype()
                                                         : f32;
  const Value steps = round(cast(cast(c[0], precision) / cast(quantization(c, 1), precision), f32));
  if (c.has(2)) return saturated(steps + cast(quantization(c, 2), f32), c[2].dtype());
  return saturated(steps, code != 0 ? dtype_with_code(code) : u8);
}

Value dequantize(C c) {
  const Value steps = c.has(2) ? cast(c[0], i32) - cast(quantization(c, 2), i32) : c[0];
  const DType dtype = c.integer("output_dtype", 0) != 0 ? c.dtype("output_dtype", f32) : c[1].dtype();
  return cast(cast(steps, f32) * cast(quantization(c, 1), f32), dtype);
}

Values quantize_dynamically(C c) {
  const Value low = minimum(min(c[0]), 0), range = maximum(max(c[0]), 0) - low;
  const Value scale = where(range == 0, 1, range / 255), zero = round(clip(-low / scale, 0, 255));
  return {saturated(round(c[0] / scale) + zero, u8), scale, cast(zero, u8)};
}

Value shifted_bits(C c) {
  const int64_t bits = 8 * size_of(c[0].dtype());
  const Value x = cast(c[0], i64), given = cast(c[1], i64), count = where(given < 0 || given > bits, bits, given);
  if (c.choice("direction", {"LEFT", "RIGHT"}) == "LEFT") return cast(x * pow(2, count), c[0].dtype());
  return cast(where(count > 62, -cast(x < 0, i64), floor_divide(x, pow(2, minimum(count, 62)))), c[0].dtype());
}

Value swish(C c) { return gated(c[0], sigmoid(c.real("alpha", 1) * c[0])); }
Value normal_gated(C c) { return gelu(c[0], {c.choice("approximate", {"none", "tanh"}) == "tanh"}); }

}  // namespace

Value softsign(V x) {
  // Far from 0, x / (1 + |x|) would lose its slope, and be NaN at infinity.
  const Value is_far = abs(x) > 1, near = where(is_far, 0, x);
  return where(is_far, sign(x) * (1 - 1 / (1 + abs(x))), near / (1 + abs(near)));
}

void add_elementwise(Converters& table) {
  // clang-format off
  const std::initializer_list<std::pair<const char*, Value (*)(C)>> functions{
      {"Abs", unary<abs>}, {"Acos", unary<acos>}, {"Acosh", unary<acosh>}, {"Asin", unary<asin>}, {"Asinh", unary<asinh>},
      {"Atan", unary<atan>}, {"Atanh", unary<atanh>}, {"Ceil", unary<ceil>}, {"Cos", unary<cos>}, {"Cosh", unary<cosh>},
      {"Det", unary<det>}, {"Erf", unary<erf>}, {"Exp", unary<exp>}, {"Expm1", unary<expm1>}, {"Floor", unary<floor>},
      {"IsInf", is_infinite}, {"IsNaN", unary<isnan>}, {"Log", unary<log>}, {"Log1p", unary<log1p>}, {"Neg", unary<neg>},
      {"Not", unary<logical_not>}, {"Reciprocal", unary<reciprocal>}, {"Relu", unary<relu>}, {"Round", unary<round>},
      {"Sigmoid", unary<sigmoid>}, {"Sign", signum}, {"Sin", unary<sin>}, {"Sinh", unary<sinh>},
      {"Softplus", unary<softplus>}, {"Sqrt", unary<sqrt>}, {"Tan", unary<tan>}, {"Tanh", unary<tanh>}};
  // clang-format on
  for (const auto& [op, convert] : functions) table.add(op, convert);
  table.add("Identity", [](C c) { return c[0]; });
  table.add("weft.StopGradient", unary<stop_gradient>);
  table.add("Cast", [](C c) { return converted(c, dtype_with_code(c.get<int64_t>("to"))); });
  table.add("CastLike", [](C c) { return converted(c, c[1].dtype()); });
  table.add("QuantizeLinear", quantize);
  table.add("DequantizeLinear", dequantize);
  table.add("DynamicQuantizeLinear", quantize_dynamically);

  table.add_composed("Celu", [](C c) {
    const double alpha = c.real("alpha", 1);
    return where(c[0] > 0, c[0], alpha * expm1(where(c[0] > 0, 0, c[0]) / alpha));
  });
  table.add("Clip", clipped);
  table.add("Elu", [](C c) { return elu(c[0], c.real("alpha", 1)); });
  table.add("Gelu", normal_gated);
  table.add_composed("GeGLU", [](C c) { return normal_gated(c) * c[1]; });
  table.add_composed("Swish", swish);
  table.add_composed("SwiGLU", [](C c) { return swish(c) * c[1]; });
  table.add_composed("HardSigmoid", [](C c) { return hard_sigmoid(c[0], c.real("alpha", 0.2), c.real("beta", 0.5)); });
  table.add_composed("HardSwish", [](C c) { return gated(c[0], hard_sigmoid(c[0], 1.0 / 6, 0.5)); });
  table.add("LeakyRelu", [](C c) { return leaky_relu(c[0], c.real("alpha", 0.01)); });
  table.add_composed("Mish", [](C c) { return gated(c[0], tanh(softplus(c[0]))); });
  table.add("PRelu", parametric_relu);
  table.add_composed(
      "Selu", [](C c) { return c.real("gamma", 1.0507009873554805) * elu(c[0], c.real("alpha", 1.6732632423543772)); });
  table.add_composed("Shrink", shrink);
  table.add_composed("Softsign", [](C c) { return softsign(c[0]); });
  table.add_composed("ThresholdedRelu", [](C c) { return where(c[0] > c.real("alpha", 1), c[0], 0); });

  table.add("Add", binary<(operator+)>);
  table.add("Sub", binary<(operator-)>);
  table.add("Mul", binary<(operator*)>);
  table.add("Div", [](C c) { return quotient(c[0], second(c)); });
  table.add("Mod", modulo);
  table.add_composed("Pow", power);
  table.add("Max", variadic<maximum>);
  table.add("Min", variadic<minimum>);
  table.add_composed("Sum", variadic<(operator+)>);
  table.add_composed("Mean", [](C c) { return variadic<(operator+)>(c) / c.inputs().size(); });
  table.add("Equal", binary<equal>);
  table.add("Greater", binary<greater>);
  table.add("GreaterOrEqual", binary<greater_equal>);
  table.add("Less", binary<less>);
  table.add("LessOrEqual", binary<less_equal>);
  table.add("And", [](C c) { return c[0] && second(c); });
  table.add("Or", [](C c) { return c[0] || second(c); });
  table.add("Xor", binary<not_equal>);
  table.add("BitwiseAnd", binary<bitwise_and>);
  table.add("BitwiseOr", [](C c) { return c[0] + c[1] - bitwise_and(c[0], c[1]); });
  table.add("BitwiseXor", [](C c) { return c[0] + c[1] - 2 * bitwise_and(c[0], c[1]); });
  table.add("BitwiseNot", [](C c) { return -c[0] - 1; });
  table.add("BitShift", shifted_bits);
  table.add("Where", [](C c) { return where(c[0], c[1], c[2]); });
}

}  // namespace weft::detail::onnx
