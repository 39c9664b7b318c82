// Weft's own file of a graph and its parameters, which docs/saved-graphs.md defines.
#pragma once

#include <string>

#include "weft/io/graph/graph_module.h"

namespace weft {

/// Writes the module atomically, with its updates and the parameters' present values. A user's op is stored as its
/// decomposition. Equal modules give equal bytes.
void save_graph(const std::string& path, const GraphModule& module);

/// Reads a module into a new graph, with new parameters.
GraphModule load_graph(const std::string& path);

}  // namespace weft
