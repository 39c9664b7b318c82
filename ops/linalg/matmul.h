#pragma once

#include "weft/ops/operand.h"

namespace weft {

struct MatmulOptions {
  bool transpose_x = false;
  bool transpose_y = false;
};
/// NumPy's matrix product. Leading axes broadcast, and a 1-D operand is a row on the left or a column on the right.
Value matmul(const Operand& x, const Operand& y, MatmulOptions options = {});

/// `matmul(x, transpose(weight)) + bias`: [..., in] to [..., out]. The weight is [out, in], the optional bias [out].
Value linear(const Operand& x, const Operand& weight, const Operand& bias = {});

}  // namespace weft
