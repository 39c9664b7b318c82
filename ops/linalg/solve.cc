#include "weft/ops/builtin.h"
#include "weft/ops/linalg/solve_op.h"

namespace weft {
namespace detail {
namespace {

Value solved(const Op& op, const Located& a, const Value& b) {
  const CallerScope caller(a);
  if (!b.defined() || b.rank() != 1) return apply_op(op, {a, b});
  return squeeze(apply_op(op, {a, unsqueeze(b, {1})}), {-1});
}

}  // namespace

void register_solve_ops(OpRegistry& ops) { ops.add<Solve, TriangularSolve, Cholesky>(); }

}  // namespace detail

Value solve(const Located& a, const Value& b) { return detail::solved(detail::Solve{}, a, b); }

Value triangular_solve(const Located& a, const Value& b, TriangularSolveOptions options) {
  return detail::solved(detail::TriangularSolve{{}, options}, a, b);
}

Value cholesky(const Located& a) { return apply_op(detail::Cholesky{}, {a}, a.where); }

}  // namespace weft
