// Tensors to and from the user's own Eigen. <weft/weft.h> does not include this header.
#pragma once

#include <Eigen/Core>
#include <Eigen/SparseCore>

#include "weft/autograd/sparse/pattern.h"
#include "weft/core/error.h"
#include "weft/core/tensor/tensor.h"
#include "weft/ops/traced.h"

namespace weft {

/// The Eigen type with a Tensor's memory order.
template <class T>
using RowMajorMatrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// A copy of a matrix, an array or an expression, in either memory order. A vector type gives a 1-D tensor.
template <class Derived>
Tensor from_eigen(const Eigen::DenseBase<Derived>& matrix) {
  using T = typename Derived::Scalar;
  Tensor tensor = Tensor::uninitialized(
      dtype_of<T>(), Derived::IsVectorAtCompileTime ? Sizes{matrix.size()} : Sizes{matrix.rows(), matrix.cols()});
  Eigen::Map<RowMajorMatrix<T>>(tensor.data<T>().data(), matrix.rows(), matrix.cols()) = matrix.derived().matrix();
  return tensor;
}

/// A matrix over the elements of a tensor of at most two axes, without a copy. A 1-D tensor is a column. T must be the
/// dtype's own type, and the elements must outlive the result: assign it to an Eigen matrix to keep it.
template <class T>
Eigen::Map<const RowMajorMatrix<T>> as_eigen(const Tensor& tensor) {
  const Sizes& sizes = tensor.sizes();
  require(sizes.size() <= 2, "as_eigen: {} has more than two axes", tensor.type());
  return {tensor.data<T>().data(), sizes.empty() ? 1 : sizes[0], sizes.size() < 2 ? 1 : sizes[1]};
}

/// The same, to write to.
template <class T>
Eigen::Map<RowMajorMatrix<T>> as_eigen(Tensor& tensor) {
  const auto view = as_eigen<T>(static_cast<const Tensor&>(tensor));
  return {tensor.data<T>().data(), view.rows(), view.cols()};
}

/// A sparse matrix over a pattern and the values of its entries, without a copy. Both must outlive the result.
template <class T>
Eigen::Map<const Eigen::SparseMatrix<T>> as_eigen(const SparsePattern& pattern, const Tensor& values) {
  require(values.count() == std::ssize(pattern.row_indices),
          "as_eigen: the pattern has {} entries, but the values are {}", pattern.row_indices.size(), values.type());
  return {
      pattern.rows,           pattern.columns, values.count(), pattern.column_starts.data(), pattern.row_indices.data(),
      values.data<T>().data()};
}

}  // namespace weft

/// Eigen's matrices may hold traced scalars, and mix them with doubles. What branches on a value does not compile.
template <>
struct Eigen::NumTraits<weft::TracedScalar> : Eigen::NumTraits<double> {
  using Real = weft::TracedScalar;
  using NonInteger = Real;
  using Nested = Real;
  using Literal = Real;
  static constexpr int RequireInitialization = 1;  // NOLINT(readability-identifier-naming)
};

template <class Op>
struct Eigen::ScalarBinaryOpTraits<weft::TracedScalar, double, Op> {
  using ReturnType = weft::TracedScalar;
};

template <class Op>
struct Eigen::ScalarBinaryOpTraits<double, weft::TracedScalar, Op> {
  using ReturnType = weft::TracedScalar;
};
