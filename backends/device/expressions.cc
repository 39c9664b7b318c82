#include "weft/backends/device/expressions.h"

#include "weft/backends/device/prelude.h"

namespace weft::detail::device {

std::string expression(ScalarOp op, DType dtype, std::vector<std::string> operands) {
  const std::string_view pattern = row_of(op).c.of(dtype);
  require(!pattern.empty(), "devices cannot compute {} of {}", row_of(op).name, dtype);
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

}  // namespace weft::detail::device
