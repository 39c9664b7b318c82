#pragma once

#include <string>

#include "weft/core/graph/graph.h"

namespace weft {

/// Every node of the graph, one a line.
std::string to_string(const Graph& graph);
/// The nodes that `value` depends on, one a line.
std::string to_string(const Value& value);

/// The nodes that `outputs` depend on, in Graphviz's DOT language. Each name scope is a cluster.
std::string to_dot(const Values& outputs);

}  // namespace weft
