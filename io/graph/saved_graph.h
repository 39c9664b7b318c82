// Weft's own file of a graph and its parameters, which docs/saved-graphs.md defines.
#pragma once

#include <string>

#include "weft/io/graph/graph_module.h"

namespace weft {

/// Writes the module atomically, with its updates and the parameters' present values. Equal modules give equal bytes.
/// A user's op is stored as its decomposition and its gradient rule. Throws if either needs a user's op that has no
/// decomposition.
void save_graph(const std::string& path, const GraphModule& module);

/// Reads a module into a new graph, with new parameters. Throws if the file is not a sound saved graph.
GraphModule load_graph(const std::string& path);

}  // namespace weft
