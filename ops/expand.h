#pragma once

#include "weft/core/graph/node.h"

namespace weft::detail {

/// Computes a node's outputs from other nodes: the same op in float32 if it is given 16-bit floats, and otherwise its
/// decomposition. Returns nothing if there is neither.
Values expand(const Graph& graph, const Op& op, Values inputs, const std::vector<TensorType>& outputs);

}  // namespace weft::detail
