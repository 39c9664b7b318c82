#pragma once

#include <cstdint>
#include <vector>

namespace weft {

/// The entries of a matrix that may be other than zero, by column and then by row, counted from 0. With
/// `column_starts` it is Eigen's compressed column form, and with `column_indices` Ipopt's triplets.
struct SparsePattern {
  int64_t rows = 0, columns = 0;
  std::vector<int> row_indices, column_indices;  ///< Of each entry.
  std::vector<int> column_starts;                ///< The first entry of each column, and then the number of entries.
};

}  // namespace weft
