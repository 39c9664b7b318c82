// Which elements each element of a value depends on.
#pragma once

#include "weft/autograd/sparse/index_sets.h"
#include "weft/core/graph/op/op.h"

namespace weft::detail {

/// For each column the rows of its entries, or the other way round.
using Lines = std::vector<std::vector<int>>;

/// For each element of `result`, the elements of the input `seed` that it may depend on. The graph between them is
/// linear, and gains nodes that only serve this search.
Lines elements_behind(const Value& result, const Value& seed);

/// An input of a node, as the search for a pattern knows it.
struct Factor {
  Sizes sizes{};
  const SetIds* sets = nullptr;     ///< What each element depends on, if any does.
  std::span<const bool> nonzero{};  ///< If it is a constant.

  bool may_count(int64_t element) const { return nonzero.empty() || nonzero[element]; }
};

/// What each element of a product of matrices depends on.
SetIds sets_of_product(IndexSets& sets, const Op& op, const Factor& x, const Factor& y);

/// The same for a convolution or a pooling of NCHW batches, and for their grad ops.
SetIds sets_of_windows(IndexSets& sets, const Op& op, const std::vector<Factor>& inputs, const Sizes& result);

}  // namespace weft::detail
