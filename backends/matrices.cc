#include "weft/backends/matrices.h"

#include <algorithm>

namespace weft::detail {
namespace {

MatrixStrides strides_of(const Array& array, bool transposed, int64_t rank) {
  Strides strides = broadcast_strides(array.sizes, array.strides, rank);
  const int64_t row = strides[rank - (transposed ? 1 : 2)], column = strides[rank - (transposed ? 2 : 1)];
  strides.resize(rank - 2);
  return {strides, row, column};
}

}  // namespace

MatmulOptions transpositions_of(const Op& op) {
  const auto* given = op.get_if<MatmulOptions>();
  return given != nullptr ? *given : MatmulOptions{.transpose_y = true};
}

Matrices::Matrices(const Op& op, const Array& x, const Array& y) {
  const MatmulOptions options = transpositions_of(op);
  const int64_t rank = std::max(std::ssize(x.sizes), std::ssize(y.sizes));
  batch.assign(rank - 2, 1);
  for (const Sizes& sizes : {x.sizes, y.sizes}) {
    for (int64_t axis = 0; axis < std::ssize(sizes) - 2; ++axis) {
      if (sizes[axis] != 1) batch[rank - std::ssize(sizes) + axis] = sizes[axis];
    }
  }
  rows = x.sizes.end()[options.transpose_x ? -1 : -2];
  depth = x.sizes.end()[options.transpose_x ? -2 : -1];
  columns = y.sizes.end()[options.transpose_y ? -2 : -1];
  this->x = strides_of(x, options.transpose_x, rank);
  this->y = strides_of(y, options.transpose_y, rank);
}

bool Matrices::shares_y() const { return std::ranges::count(y.batch, 0) == std::ssize(y.batch); }

std::string unless_matrices(const Op& /*op*/, const InputTypes& inputs) {
  return inputs[0]->rank() < 2 || inputs[1]->rank() < 2 ? "an operand is a vector" : "";
}

}  // namespace weft::detail
