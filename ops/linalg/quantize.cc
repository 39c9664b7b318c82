#include <cmath>

#include "weft/ops/builtin.h"
#include "weft/ops/linalg/quantize_op.h"

namespace weft {

void detail::register_quantize_ops(OpRegistry& ops) { ops.add<Dequantize, PairProduct>(); }

Quantized quantize_blocks(const Tensor& weight, int64_t block) {
  Sizes blocks = weight.sizes();
  require(is_float(weight.dtype()) && !blocks.empty() && block > 0 && blocks.back() % block == 0,
          "quantize_blocks: it takes floats whose last axis is a multiple of {}, not {}", block, weight.type());
  blocks.back() /= block;
  Quantized result{Tensor::uninitialized(i8, weight.sizes()), Tensor::uninitialized(f32, blocks)};
  int8_t* step = result.steps.data<int8_t>().data();
  const int64_t bytes = block * size_of(weight.dtype());
  const std::byte* next = weight.bytes().data();
  Tensor piece = Tensor::uninitialized(weight.dtype(), {block});
  for (float& scale : result.scales.data<float>()) {
    std::copy_n(std::exchange(next, next + bytes), bytes, piece.bytes().data());
    const Tensor numbers = piece.to(f32);
    scale = 0;
    for (const float x : numbers.data<float>()) {
      require(std::isfinite(x), "quantize_blocks: the weight holds {}", x);
      scale = std::max(scale, std::abs(x) / INT8_MAX);
    }
    for (const float x : numbers.data<float>())
      *step++ = static_cast<int8_t>(scale > 0 ? std::clamp<float>(std::nearbyint(x / scale), -INT8_MAX, INT8_MAX) : 0);
  }
  return result;
}

Value dequantize_blocks(const Operand& steps, const Operand& scales) {
  return apply_to_operands(detail::Dequantize{}, {steps, scales});
}

}  // namespace weft
