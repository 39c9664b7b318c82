#include "weft/backends/device/expressions.h"

#include "weft/backends/device/prelude.h"

namespace weft::detail::device {

std::span<const Primitive> primitives() {
  // Integers compute unsigned, where overflow is defined.
  static const std::vector<Primitive> table{
      {"where", all_kinds, "{0} ? {1} : {2}"},
      {"equal", ordered, "{0} == {1}"},
      {"not_equal", ordered, "{0} != {1}"},
      {"less", ordered, "{0} < {1}"},
      {"less_equal", ordered, "{0} <= {1}"},
      {"maximum", ordered, "{0} < {1} || {1} != {1} ? {1} : {0}"},
      {"minimum", ordered, "{1} < {0} || {1} != {1} ? {1} : {0}"},
      {"sign", ordered, "{0} < 0 ? -1 : {0} > 0"},
      {"relu", reals, "{0} < 0 ? 0 : {0}"},

      {"add", bools, "{0} | {1}"},
      {"multiply", bools, "{0} & {1}"},

      {"add", integers, "(u64){0} + (u64){1}"},
      {"subtract", integers, "(u64){0} - (u64){1}"},
      {"multiply", integers, "(u64){0} * (u64){1}"},
      {"neg", integers, "0 - (u64){0}"},
      {"abs", integers, "{0} > 0 ? (u64){0} : 0 - (u64){0}"},
      {"pow", integers, "power_i64({0}, {1})"},
      {"floor_divide", integers, "quotient_i64({0}, {1})"},
      {"remainder", integers, "remainder_i64({0}, {1})"},

      {"add", floats, "{0} + {1}"},
      {"subtract", floats, "{0} - {1}"},
      {"multiply", floats, "{0} * {1}"},
      {"divide", floats, "{0} / {1}"},
      {"neg", floats, "-{0}"},
      {"abs", floats, "fabs({0})"},
      {"pow", floats, "pow({0}, {1})"},
      {"remainder", floats, "remainder_{3}({0}, {1})"},
      {"sqrt", floats, "sqrt({0})"},
      {"exp", floats, "exp({0})"},
      {"expm1", floats, "expm1({0})"},
      {"log", floats, "log({0})"},
      {"log1p", floats, "log1p({0})"},
      {"sin", floats, "sin({0})"},
      {"cos", floats, "cos({0})"},
      {"tan", floats, "tan({0})"},
      {"asin", floats, "asin({0})"},
      {"acos", floats, "acos({0})"},
      {"atan", floats, "atan({0})"},
      {"atan2", floats, "atan2({0}, {1})"},
      {"sinh", floats, "sinh({0})"},
      {"cosh", floats, "cosh({0})"},
      {"tanh", floats, "tanh({0})"},
      {"sigmoid", floats, "({0} < 0 ? exp(-fabs({0})) : 1) / (1 + exp(-fabs({0})))"},
      {"erf", floats, "erf({0})"},
      {"floor", floats, "floor({0})"},
      {"ceil", floats, "ceil({0})"},
      {"round", floats, "rint({0})"},
      {"complex", floats, "complex_{3}({0}, {1})"},

      {"add", complexes, "complex_{3}({0}.re + {1}.re, {0}.im + {1}.im)"},
      {"subtract", complexes, "complex_{3}({0}.re - {1}.re, {0}.im - {1}.im)"},
      {"multiply", complexes, "product_{3}({0}, {1})"},
      {"divide", complexes, "quotient_{3}({0}, {1})"},
      {"neg", complexes, "complex_{3}(-{0}.re, -{0}.im)"},
      {"conj", complexes, "complex_{3}({0}.re, -{0}.im)"},
      {"abs", complexes, "hypot({0}.re, {0}.im)"},
      {"imag", complexes, "{0}.im"},
      {"equal", complexes, "{0}.re == {1}.re && {0}.im == {1}.im"},
      {"not_equal", complexes, "{0}.re != {1}.re || {0}.im != {1}.im"},
  };
  return table;
}

std::string expression(std::string_view name, DType dtype, std::vector<std::string> operands) {
  operands.resize(3);
  for (const Primitive& primitive : primitives()) {
    if (primitive.name != name || !is_of(dtype, primitive.kinds)) continue;
    return message(primitive.pattern, operands[0], operands[1], operands[2], type_name(real_dtype(dtype)));
  }
  fail("devices cannot compute {} of {}", name, dtype);
}

std::string accumulation(DType dtype, const std::string& term) {
  if (!is_inexact(dtype)) return message("total = {};", expression("add", dtype, {"total", term}));
  return message("total = sum_{}(total, &excess, {});", type_name(dtype), term);
}

std::string converted(const std::string& value, DType from, DType to) {
  if (from == to) return value;
  if (is_half(from)) return converted(message("widen_{}({})", short_name(from), value), f32, to);
  if (is_half(to)) return message("narrow_{}({})", short_name(to), converted(value, from, f32));
  if (to == boolean) return message(is_complex(from) ? "({0}.re != 0 || {0}.im != 0)" : "({0} != 0)", value);
  if (is_complex(to)) {
    return message(is_complex(from) ? "complex_{0}({1}.re, {1}.im)" : "complex_{0}({1}, 0)", type_name(real_dtype(to)),
                   value);
  }
  if (is_complex(from)) return converted(value + ".re", real_dtype(from), to);
  if (is_float(from) && is_integer(to)) return message("({})saturated_{}({})", type_name(to), type_name(from), value);
  return message("({}){}", type_name(to), value);
}

}  // namespace weft::detail::device
