// Kernels are written in the C that OpenCL and CUDA have in common.
#pragma once

#include <string>

#include "weft/core/tensor/dtype.h"

namespace weft::detail::device {

/// The text that opens every program. The dialect defines:
///
///     i64, u64                       the 64-bit integers
///     KERNEL, FUNCTION, GLOBAL       what marks a kernel, a function and a pointer to device memory
///     ITEM, INFINITY                 the number of the work item, and a float
///     bits_of(f), float_of(u)        the bits of a float, and back
///     widen_f16(u), narrow_f16(f)    the bits of a float16 to a float, and back to the nearest
///     claim(p, n)                    atomically stores the int n at p if that holds 0, and tells whether it did
std::string prelude(const std::string& dialect, bool has_float64);

}  // namespace weft::detail::device
