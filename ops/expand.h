#pragma once

#include "weft/core/graph/node.h"

namespace weft::detail {

/// Computes a node's outputs from other nodes: the same op in float32 if it is given 16-bit floats, and otherwise its
/// decomposition. Returns nothing if there is neither.
Values expand(const Graph& graph, const Op& op, Values inputs, const std::vector<TensorType>& outputs);

/// The inputs, with `stop_gradient` on those whose role is `constant`: a decomposition must not open a way for a
/// gradient that its op closes.
Values with_constants_stopped(const Op& op, Values inputs);

/// Completes the results that stand in for a node with its `xshape`, which has no elements.
void add_xshape(Values& results, const std::vector<TensorType>& outputs);

}  // namespace weft::detail
