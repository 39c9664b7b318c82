// A matmul or linear step as a batch of matrix products, for any backend's kernel.
#pragma once

#include "weft/core/kernel/kernel.h"
#include "weft/core/tensor/strides.h"
#include "weft/ops/linalg/matmul.h"

namespace weft::detail {

/// Of a matmul or a linear op.
MatmulOptions transpositions_of(const Op& op);

/// The strides of one operand, with its transposition applied.
struct MatrixStrides {
  Strides batch;  ///< 0 where it is broadcast.
  int64_t row, column;
};

/// z[batch, rows, columns] = x[batch, rows, depth] * y[batch, depth, columns]. The result is row-major.
struct Matrices {
  Sizes batch;
  int64_t rows, depth, columns;
  MatrixStrides x, y;

  Matrices(const Op& op, const Array& x, const Array& y);

  /// Whether the whole batch is multiplied with the same y.
  bool shares_y() const;
};

/// `Kernel::decline` for operands of one axis, which the op's decomposition turns into matrices.
std::string unless_matrices(const Op& op, const InputTypes& inputs);

}  // namespace weft::detail
