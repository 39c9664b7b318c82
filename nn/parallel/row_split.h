// Which nodes of a graph a rank can compute from its own rows of a batch. Not public API.
#pragma once

#include "weft/core/graph/function.h"

namespace weft::detail {

/// A batch of given sizes, dealt out to ranks in runs of rows. Its verdicts are the same on all ranks.
class RowSplit {
 public:
  /// The named sizes for the whole batch, and the names that count its rows.
  RowSplit(SizeBindings sizes, std::vector<std::string> row_names, int64_t ranks);

  int64_t rows() const { return rows_; }
  /// The first row of a rank.
  int64_t start(int64_t rank) const { return (rank * rows_ + ranks_ - 1) / ranks_; }
  /// The named sizes for so many rows.
  SizeBindings sizes_for(int64_t rows) const;

  /// The axis along which ranks divide a value: its size is a multiple of the rows, and no other depends on them.
  std::optional<int64_t> axis_of(const TensorType& type) const;
  /// Whether each row of the node's results depends only on the same row of its inputs. If in doubt, false.
  bool is_rowwise(const GraphData& graph, const Node& node) const;
  /// The ops that a node which mixes rows is made of, if some of them may be sums over the rows.
  std::optional<Function> parts_with_sums(const GraphData& graph, const Node& node) const;

 private:
  std::optional<int64_t> per_row(const Dim& dim) const;
  bool is_fixed(const Shape& shape) const;
  bool is_fixed(const Op& op) const;
  bool is_rowwise(const Function& function) const;
  bool primitive_is_rowwise(const Op& op, const InputTypes& inputs, const TensorType& output) const;

  SizeBindings sizes_;
  std::vector<std::string> row_names_;
  int64_t ranks_, rows_;
};

}  // namespace weft::detail
