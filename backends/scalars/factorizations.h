#pragma once

// Small linear systems as code on numbers. Like their kernels, they compute in float64.

#include <vector>

#include "weft/backends/scalars/code.h"
#include "weft/core/graph/op/op.h"

namespace weft::detail::scalars {

bool is_factorization(const Op& op);

/// The result of such an op for one square matrix and one right-hand side, which a Cholesky factor lacks. All three are
/// row-major. A matrix that the op refuses trips a guard.
std::vector<Number> factorized(Code& code, const Op& op, int64_t size, const std::vector<Number>& a,
                               const std::vector<Number>& b);

}  // namespace weft::detail::scalars
