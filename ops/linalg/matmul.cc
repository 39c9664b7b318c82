#include "weft/ops/builtin.h"
#include "weft/ops/linalg/matmul_op.h"

namespace weft {

void detail::register_matmul_ops(OpRegistry& ops) { ops.add<Matmul, Linear>(); }

Value matmul(const Operand& x, const Operand& y, MatmulOptions options) {
  return apply_to_operands(detail::Matmul{options}, {x, y});
}

Value linear(const Operand& x, const Operand& weight, const Operand& bias) {
  return apply_to_operands(detail::Linear{}, {x, weight, bias});
}

}  // namespace weft
