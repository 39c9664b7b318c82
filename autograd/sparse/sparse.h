// Jacobians and Hessians that are mostly zeros. Rows and columns count elements in row-major order.
#pragma once

#include "weft/autograd/sparse/pattern.h"
#include "weft/core/graph/value.h"

namespace weft {

struct SparseDerivative {
  /// It holds for all inputs and parameters, so some of its entries may be 0.
  SparsePattern pattern;
  /// 1-D, with a number for each entry in the dtype of x. It can be differentiated again.
  Value values;
  /// How many directions it takes to compute them.
  int64_t colours = 0;
};

/// The derivative of each element of y by each element of x. Throws unless they are real floats of constant sizes.
/// The sizes between them must be constant too. The pattern is found now, from the graph's ops and the zeros of its
/// constants. An op of yours that is not elementwise and has no decomposition counts as dense.
SparseDerivative sparse_jacobian(const Located& y, const Value& x);

struct SparseHessianOptions {
  bool lower_triangle = false;  ///< Leave out the entries above the diagonal, as Ipopt asks.
};

/// The same for the second derivatives of the 0-D value y.
SparseDerivative sparse_hessian(const Located& y, const Value& x, SparseHessianOptions options = {});

}  // namespace weft
