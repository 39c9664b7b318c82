#pragma once

#include "weft/ops/operand.h"

namespace weft {

struct MatmulOptions {
  bool transpose_x = false;
  bool transpose_y = false;
};
/// NumPy's matrix product. Leading axes broadcast, and a 1-D operand is a row on the left or a column on the right.
Value matmul(const Operand& x, const Operand& y, MatmulOptions options = {});

/// `x * transpose(weight) + bias`, for a weight of [out, in] and an optional bias of [out].
Value linear(const Operand& x, const Operand& weight, const Operand& bias = {});

}  // namespace weft
