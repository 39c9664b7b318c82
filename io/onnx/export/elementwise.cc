// Elementwise ops, reductions and random numbers.
#include <numbers>

#include "weft/io/onnx/export/lowering.h"
#include "weft/ops/elementwise/binary_op.h"
#include "weft/ops/index/order_op.h"
#include "weft/ops/reduce/reduce_op.h"

namespace weft::detail::onnx {
namespace {

using NamePairs = std::initializer_list<std::pair<const char*, const char*>>;

std::string capitalized(const char* name) { return static_cast<char>(name[0] - 'a' + 'A') + std::string(name + 1); }

auto same_as(const std::string& op) {
  return [op](S s) { return s.emit(op, s.inputs); };
}

/// The second term makes up for the rounding of 1 + x.
Value log_of_one_plus(S s) {
  const Value u = 1 + s[0], rounded = u - 1;
  return log(u) + where(rounded == s[0], 0, (s[0] - rounded) / u);
}

Value angle(S s) {
  V y = s[0], x = s[1];
  // Dividing by the larger one keeps the slope on the axes. A reciprocal tells the sign of a zero.
  const Value is_steep = abs(y) > abs(x), divisor = where(is_steep, y, x), is_left = x < 0 || 1 / x < 0;
  const Value plain = atan(where(is_steep, x, y) / where(divisor == 0, 1, divisor));
  const Value half_turn = where(y < 0 || 1 / y < 0, -std::numbers::pi, full_like(y, std::numbers::pi));
  return where(is_steep, 0.5 * half_turn - plain, where(is_left, plain + half_turn, plain));
}

Value floored_remainder(S s) {
  if (is_integer(s.result().dtype)) return s.emit("Mod", s.inputs);
  const Value truncated = s.emit("Mod", s.inputs, {{"fmod", int64_t{1}}});
  return where(truncated * sign(s[1]) < 0, truncated + s[1], truncated);
}

Values difference_gradients(S s) {
  const auto& alignment = s.node.op.get<Aligned>();
  const auto summed = [&](V like) {
    return reshaped(sum_to(s[2], alignment.aligned(like.type(), s[2].rank())), like.shape());
  };
  return {summed(s[0]), -summed(s[1])};
}

Value difference_of_gradients(S s) {
  const auto term = [&](V given) {
    return given.defined() ? s.node.op.get<Aligned>().aligned(given, s[1].rank())
                           : zeros(s.graph, {}, s.result().dtype);
  };
  return broadcast_to(term(s[2]) - term(s[3]), s.result().shape);
}

Value reduced(S s, const std::string& op) {
  const auto& reduction = s.node.op.get<Reduction>();
  Axes axes = axis_range(0, s[0].rank());
  std::erase_if(axes, [gone = reduction.reduced(s[0].type())](int64_t axis) { return !gone[axis]; });
  if (axes.empty()) return s[0];
  return s.emit(op, {s[0], s.list(shape_of(axes))}, {{"keepdims", int64_t{reduction.keepdim}}});
}

Value extreme_position(S s, const std::string& op) {
  if (s[0].rank() == 0) return zeros(s.graph, {}, i64);
  const auto& [axis, keepdim] = s.node.op.get<ArgExtreme>();
  return s.emit(op, s.inputs, {{"axis", normalize_axis(axis, s[0].type())}, {"keepdims", int64_t{keepdim}}});
}

/// ONNX has no state, so the runtime's own generator takes the place of the Rng.
Value uniform(S s, DType dtype) {
  return emit("RandomUniformLike", {zeros(s.graph, s.result().shape, dtype)}, {dtype, s.result().shape});
}

Value permutation(S s) {
  const Value keys = uniform(s, f64);
  return apply_all(Foreign{"TopK", {}, {keys.type(), s.result()}}, {keys, s.list({keys.dim(-1)})})[1];
}

}  // namespace

void add_elementwise(Rules& rules) {
  for (const char* op :
       {"neg",  "abs",  "sqrt",  "exp",   "log",   "sin", "cos", "tan", "asin",  "acos",    "atan",  "sinh",
        "cosh", "tanh", "asinh", "acosh", "atanh", "det", "erf", "pow", "where", "sigmoid", "equal", "less"}) {
    rules.add_widening(op, same_as(capitalized(op)));
  }
  // ONNX defines it as log(exp(x) + 1), and runtimes overflow accordingly.
  rules.add_widening("softplus", [](S s) { return where(s[0] > 40, s[0], s.emit("Softplus", s.inputs)); });
  rules.add_widening("bitwise_and", same_as("BitwiseAnd"));
  rules.add_widening("maximum", same_as("Max"));
  rules.add_widening("minimum", same_as("Min"));
  rules.add_widening("less_equal", same_as("LessOrEqual"));
  for (const auto& [op, name] : NamePairs{{"floor", "Floor"}, {"ceil", "Ceil"}, {"round", "Round"}}) {
    rules.add(op, [name = name](S s) { return is_float(s[0].dtype()) ? s.emit(name, s.inputs) : Value(); });
  }
  for (const auto& [op, name] : NamePairs{{"logical_not", "Not"}, {"logical_and", "And"}, {"logical_or", "Or"}}) {
    rules.add(op, [name = name](S s) { return s[0].dtype() == boolean ? s.emit(name, s.inputs) : Value(); });
  }
  for (const auto& [op, name] :
       NamePairs{{"add", "Add"}, {"subtract", "Sub"}, {"multiply", "Mul"}, {"divide", "Div"}}) {
    rules.add_widening(op, [name = name](S s) {
      const auto& alignment = s.node.op.get<Aligned>();
      return s.emit(name, {alignment.aligned(s[0], s.result().rank()), alignment.aligned(s[1], s.result().rank())});
    });
  }
  rules.add("cast", [](S s) { return s.emit("Cast", s.inputs, {{"to", code_of(s.result().dtype)}}); });
  rules.add("stop_gradient",
            [](S s) { return is_inexact(s[0].dtype()) ? s.emit("weft.StopGradient", s.inputs) : s[0]; });
  rules.add_widening("sign",
                     [](S s) { return s.emit("Sign", {is_float(s[0].dtype()) ? where(isnan(s[0]), 0, s[0]) : s[0]}); });
  // Through y, the decomposition has the derivative that the rule gives.
  for (const char* op : {"tanh_slope", "sigmoid_slope"}) {
    rules.add_many(op, [](S s) { return s.node.op.body().call_decompose(s.graph, s.inputs); });
  }
  rules.add("not_equal", [](S s) { return !(s[0] == s[1]); });
  rules.add("relu", [](S s) { return is_float(s[0].dtype()) ? s.emit("Relu", s.inputs) : maximum(s[0], 0); });
  rules.add("expm1", [](S s) { return tanh(0.5 * s[0]) * (exp(s[0]) + 1); });
  rules.add("log1p", log_of_one_plus);
  rules.add("atan2", angle);
  rules.add_widening("remainder", floored_remainder);
  rules.add_widening("floor_divide", [](S s) { return s.emit("Div", {s[0] - remainder(s[0], s[1]), s[1]}); });
  rules.add_many("subtract_grad", difference_gradients);
  rules.add("subtract_double_grad", difference_of_gradients);

  for (const auto& [op, name] :
       NamePairs{{"sum", "ReduceSum"}, {"prod", "ReduceProd"}, {"max", "ReduceMax"}, {"min", "ReduceMin"}}) {
    rules.add_widening(op, [name = name](S s) { return reduced(s, name); });
  }
  rules.add_widening("argsort", [](S s) {
    const auto& [axis, descending, k] = s.node.op.get<Argsort>();
    const Foreign top{
        "TopK", {{"axis", axis}, {"largest", int64_t{descending}}}, {{s[0].dtype(), s.result().shape}, s.result()}};
    return apply_all(top, {s[0], s.list({k})})[1];
  });
  rules.add_widening("argmax", [](S s) { return extreme_position(s, "ArgMax"); });
  rules.add_widening("argmin", [](S s) { return extreme_position(s, "ArgMin"); });

  rules.add("random_uniform", [](S s) { return uniform(s, s.result().dtype); });
  rules.add("random_bits", [](S s) {
    return cast(uniform(s, f64) * 0x1p31, i64) * (int64_t{1} << 32) + cast(uniform(s, f64) * 0x1p32, i64);
  });
  rules.add("random_permutation", permutation);
}

}  // namespace weft::detail::onnx
