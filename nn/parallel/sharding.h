// Turns what one process would compute on a batch into one rank's part of it. Not public API.
#pragma once

#include "weft/core/plan/computation.h"
#include "weft/nn/parallel/all_reduce.h"
#include "weft/nn/parallel/row_split.h"

namespace weft::detail {

/// Copies a computation into `target`, at real sizes. The inputs, the outputs and the writes of the copy are those of
/// the whole batch. In between, the rank computes only its own rows wherever the ops keep rows apart.
Computation shard(const Computation& whole, const RowSplit& split, int rank, const Graph& target, AllReducer& reducer);

}  // namespace weft::detail
