// The primitive elementwise ops as C expressions. They compute what the cpu's loops do.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "weft/ops/checks.h"

namespace weft::detail::device {

struct Primitive {
  std::string_view name;
  Kinds kinds;  ///< Of its last operand.
  /// {0} to {2} are the operands, and {3} is the type of a real number of their precision.
  std::string_view pattern;
};

std::span<const Primitive> primitives();

/// The primitive applied to operands, of which the last has `dtype`. Operands must be safe to evaluate twice.
std::string expression(std::string_view name, DType dtype, std::vector<std::string> operands);

/// A statement that adds `term` to the variable `total`. The variable `excess` starts at 0, and keeps a long sum right.
std::string accumulation(DType dtype, const std::string& term);

/// What `cast` makes of a value.
std::string converted(const std::string& value, DType from, DType to);

/// A small whole number.
inline std::string literal(int value, DType dtype) { return converted(std::to_string(value), i32, dtype); }

}  // namespace weft::detail::device
