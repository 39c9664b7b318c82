// Linear systems of floats or complex numbers. The last two axes hold the matrices, and leading axes broadcast. They
// are solved in double precision on the host, which a device falls back to.
#pragma once

#include "weft/ops/operand.h"

namespace weft {

/// The x for which `matmul(a, x)` is b, which holds matrices or is one vector. A singular a is an error of the run.
Value solve(const Operand& a, const Operand& b);

struct TriangularSolveOptions {
  bool upper = false;
};
/// Like `solve`, for the lower or the upper triangle of a. The rest of a is not read. A zero on the diagonal gives
/// infinity or NaN.
Value triangular_solve(const Operand& a, const Operand& b, TriangularSolveOptions options = {});

/// The lower triangular L whose product with its conjugate transpose is the symmetric, or Hermitian, part of a.
/// It is an error of the run if that is not positive definite.
Value cholesky(const Located& a);

}  // namespace weft
