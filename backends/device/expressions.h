// Scalar ops and conversions as C expressions.
#pragma once

#include <string>
#include <vector>

#include "weft/backends/loops/scalar_ops.h"

namespace weft::detail::device {

/// The op applied to operands, of which the last has `dtype`. Operands must be safe to evaluate twice.
std::string expression(ScalarOp op, DType dtype, std::vector<std::string> operands);

/// A statement that combines `term` into the variable `total`. The variable `excess` starts at 0, and keeps a long sum
/// right. Both names end in `suffix`.
std::string accumulation(ScalarOp op, DType dtype, const std::string& term, const std::string& suffix = "");

/// What `cast` makes of a value.
std::string converted(const std::string& value, DType from, DType to);

/// A small whole number.
inline std::string literal(int value, DType dtype) { return converted(std::to_string(value), i32, dtype); }

}  // namespace weft::detail::device
