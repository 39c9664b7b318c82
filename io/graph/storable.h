// Puts a graph in terms that any reader knows. Not public API.
#pragma once

#include "weft/core/graph/function.h"

namespace weft::detail {

/// The same function, with the same derivatives, from ops that a saved graph may hold. Its subgraphs stay as they are.
/// Throws if a user's op, or one that its gradient rule applies, has no decomposition.
Function storable(const Function& function);

}  // namespace weft::detail
