#include "weft/ops/builtin.h"
#include "weft/ops/linalg/solve_op.h"

namespace weft {
namespace detail {
namespace {

Value solved(const Op& op, const Operand& a, const Operand& b) {
  const Values both = operand_values({a, b});
  const CallerScope caller(both[0].graph(), a.where());
  if (!both[1].defined() || both[1].rank() != 1) return apply_op(op, both);
  return squeeze(apply_op(op, {both[0], unsqueeze(both[1], {1})}), {-1});
}

}  // namespace

void register_solve_ops(OpRegistry& ops) { ops.add<Solve, TriangularSolve, Cholesky>(); }

}  // namespace detail

Value solve(const Operand& a, const Operand& b) { return detail::solved(detail::Solve{}, a, b); }

Value triangular_solve(const Operand& a, const Operand& b, TriangularSolveOptions options) {
  return detail::solved(detail::TriangularSolve{{}, options}, a, b);
}

Value cholesky(const Located& a) { return apply_op(detail::Cholesky{}, {a}, a.where); }

}  // namespace weft
