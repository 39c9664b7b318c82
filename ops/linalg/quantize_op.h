#pragma once

#include "weft/ops/linalg/matmul_op.h"

namespace weft::detail {

struct Dequantize {
  static constexpr auto signature = "dequantize_blocks(steps: index, scales) -> y";

  TensorType infer(const TensorType& steps, const TensorType& scales) const {
    require_kind(scales, floats);
    require(steps.dtype == i8 && steps.rank() > 0 && steps.rank() == scales.rank() && scales.dim(-1).may_reach(1) &&
                may_equal(sub_shape(steps.shape, 0, steps.rank() - 1), sub_shape(scales.shape, 0, steps.rank() - 1)) &&
                steps.dim(-1).divisible_by(scales.dim(-1)),
            "takes int8 steps and a scale for each block of their last axis, not {} and {}", steps, scales);
    return {scales.dtype, steps.shape};
  }
  Value decompose(const Value& steps, const Value& scales) const {
    const Value blocks = reshape(steps, joined(scales.shape(), {steps.dim(-1) / scales.dim(-1)}));
    return reshape(cast(blocks, scales.dtype()) * unsqueeze(scales, {-1}), steps.shape());
  }
};

/// A product of int16 matrices in int32. Their inner axis comes in pairs, which is how CPUs multiply them: x is
/// [..., rows, pairs, 2] and y is [..., pairs, columns, 2].
struct PairProduct : MatmulOptions {
  static constexpr auto signature = "pair_product(x, y) -> z";

  TensorType infer(const TensorType& x, const TensorType& y) const {
    const auto words = [](const TensorType& pairs) {
      require(pairs.dtype == i16 && pairs.rank() >= 3 && pairs.dim(-1).may_equal(2),
              "takes matrices of int16 pairs, not {}", pairs);
      return TensorType{i32, sub_shape(pairs.shape, 0, pairs.rank() - 1)};
    };
    return Matmul().infer(words(x), words(y));
  }
  Value decompose(const Value& x, const Value& y) const {
    return matmul(cast(flatten(x, -2), i32), cast(flatten(transpose(y), -3, -2), i32));
  }
};

}  // namespace weft::detail
