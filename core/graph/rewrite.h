// The driver of every pass that turns one graph into another.
#pragma once

#include "weft/core/graph/function.h"

namespace weft::detail {

/// What to change in a copy. Both parts are optional.
struct Rewrite {
  /// Gives each original node's op, before inference runs again.
  GraphCopier::OpTransform op{};
  /// Sees each new node, also those that it adds itself, as the rule of a NodeScope does.
  std::function<Values(const Graph& graph, Node& node)> node{};
};

/// The function in a new graph, without the nodes that its outputs do not need.
Function rewrite(const Function& function, const Rewrite& how = {});

/// The op with `change` applied to each of its subgraphs.
Op with_subgraphs(const Op& op, const std::function<Function(const Function&)>& change);

}  // namespace weft::detail
