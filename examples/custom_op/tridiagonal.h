// An op from outside the library: the solution of a tridiagonal system.
#pragma once

#include <weft/weft.h>

namespace example {

/// The x for which `lower[i-1] * x[i-1] + diagonal[i] * x[i] + upper[i] * x[i+1]` is `rhs[i]`. The operands are
/// vectors, and `lower` and `upper` are one shorter than the others. It does not pivot: the diagonal should dominate.
weft::Value tridiagonal_solve(const weft::Operand& lower, const weft::Operand& diagonal, const weft::Operand& upper,
                              const weft::Operand& rhs);

/// Adds the op's kernels. Other backends fall back to them.
void register_tridiagonal_kernels(weft::KernelRegistry& kernels);

}  // namespace example
