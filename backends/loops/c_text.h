// Scalar ops and conversions in the C that OpenCL, CUDA and C99 have in common.
#pragma once

#include <string>
#include <vector>

#include "weft/backends/loops/scalar_ops.h"

namespace weft::detail {

/// The op applied to operands, of which the last has `dtype`. Operands must be safe to evaluate twice.
std::string expression(ScalarOp op, DType dtype, std::vector<std::string> operands);

/// A statement that combines `term` into the variable `total`. The variable `excess` starts at 0, and keeps a long sum
/// right. Both names end in `suffix`.
std::string accumulation(ScalarOp op, DType dtype, const std::string& term, const std::string& suffix = "");

/// What `cast` makes of a value.
std::string converted(const std::string& value, DType from, DType to);

/// A small whole number.
inline std::string literal(int value, DType dtype) { return converted(std::to_string(value), i32, dtype); }

/// The type that kernels hold an element in. A bool is a byte, and a 16-bit float is its bits.
std::string type_name(DType dtype);

/// What such text may call. Each starts with the macro FUNCTION, and calls only those before it.
struct CFunction {
  std::string name, text;
  DType dtype;  ///< The one that it is for.
};
std::vector<CFunction> c_functions();

}  // namespace weft::detail
