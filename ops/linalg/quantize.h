// Weights in 8 bits. On the CPU, a product reads a Parameter's int8 steps, or its 16-bit floats, as they are stored:
// `linear(x, dequantize_blocks(steps, scales))` and `linear(x, cast(weight, f32))` make no wide copy of the weight.
#pragma once

#include "weft/ops/operand.h"

namespace weft {

/// What `dequantize_blocks` takes.
struct Quantized {
  Tensor steps;   ///< int8, in the shape of the weight.
  Tensor scales;  ///< float32, one for each block of the last axis.
};

/// Rounds each block of a float tensor's last axis to 255 evenly spaced numbers. Throws unless `block` divides that
/// axis and all elements are finite. Products are fast if `block` is a multiple of 32.
Quantized quantize_blocks(const Tensor& weight, int64_t block = 32);
/// Each of the int8 `steps` times the scale of its block. The last axis of `scales` divides that of `steps`.
Value dequantize_blocks(const Operand& steps, const Operand& scales);

}  // namespace weft
