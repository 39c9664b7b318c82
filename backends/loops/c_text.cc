#include "weft/backends/loops/c_text.h"

namespace weft::detail {

std::string expression(ScalarOp op, DType dtype, std::vector<std::string> operands) {
  const std::string_view pattern = row_of(op).c.of(dtype);
  require(!pattern.empty(), "C cannot compute {} of {}", row_of(op).name, dtype);
  operands.resize(3);
  return message(pattern, operands[0], operands[1], operands[2], type_name(real_dtype(dtype)));
}

std::string accumulation(ScalarOp op, DType dtype, const std::string& term, const std::string& suffix) {
  const std::string total = "total" + suffix;
  if (op != ScalarOp::add || !is_inexact(dtype))
    return message("{} = {};", total, expression(op, dtype, {total, term}));
  return message("{0} = sum_{1}({0}, &excess{2}, {3});", total, type_name(dtype), suffix, term);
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

std::string type_name(DType dtype) {
  return dtype == boolean ? "u8" : is_half(dtype) ? "u16" : std::string(short_name(dtype));
}

std::vector<CFunction> c_functions() {
  std::vector<CFunction> functions;
  const auto add = [&](DType dtype, std::string_view pattern) {
    const std::string text = message(pattern, type_name(dtype));
    const size_t end = text.find('('), start = text.rfind(' ', end) + 1;
    functions.push_back({text.substr(start, end - start), "FUNCTION " + text + "\n", dtype});
  };
  // A divisor of 0 has been reported already.
  add(i64, R"(i64 remainder_i64(i64 a, i64 b) {{
  const i64 rest = b == 0 || b == -1 ? 0 : a % b;
  return rest != 0 && (rest > 0) != (b > 0) ? rest + b : rest;
}})");
  add(i64, R"(i64 quotient_i64(i64 a, i64 b) {{
  return b == 0 || b == -1 ? (i64)(0 - (u64)a) : a / b - (a % b != 0 && (a < 0) != (b < 0));
}})");
  add(i64, R"(i64 power_i64(i64 base, i64 exponent) {{
  if (exponent < 0 && base != 1 && base != -1) return 0;
  u64 result = 1, square = base;
  for (u64 bits = exponent; bits != 0; bits >>= 1, square *= square) result *= bits & 1 ? square : 1;
  return result;
}})");
  add(i64, R"(u64 mix_bits(u64 z) {{
  z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
  z = (z ^ z >> 27) * 0x94D049BB133111EB;
  return z ^ z >> 31;
}})");
  add(i64, "u64 hash_combine(u64 seed, u64 value) {{ return mix_bits(mix_bits(seed + 0x9E3779B97F4A7C15) + value); }}");
  add(i64,
      "u64 random_word(u64 seed, u64 position) {{ return mix_bits(seed + (position + 1) * 0x9E3779B97F4A7C15); }}");
  for (const DType dtype : {f32, f64}) {
    add(dtype, R"(i64 saturated_{0}({0} x) {{
  return x >= 0x1p63f ? LARGEST_I64 : x < -0x1p63f ? -LARGEST_I64 - 1 : x == x ? (i64)x : 0;
}})");
    add(dtype, R"({0} remainder_{0}({0} a, {0} b) {{
  const {0} rest = fmod(a, b);
  return rest != 0 && (rest > 0) != (b > 0) ? rest + b : rest;
}})");
    add(dtype, R"({0} sum_{0}({0} total, {0}* excess, {0} term) {{
  /* A step of Kahan's summation. An infinite total must not become NaN. */
  const {0} corrected = term - *excess, sum = total + corrected, surplus = sum - total - corrected;
  *excess = fabs(surplus) < INFINITY ? surplus : 0;
  return sum;
}})");
  }
  return functions;
}

}  // namespace weft::detail
