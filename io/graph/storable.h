// Puts a graph in terms that any reader knows. Not public API.
#pragma once

#include "weft/core/graph/function.h"

namespace weft::detail {

/// Whether the op is one of Weft's own that a saved graph may hold.
bool is_storable(const Op& op);

/// What a format holds.
struct Storage {
  bool (*keeps)(const Op& op) = is_storable;
  /// A rule may apply its own op, whose rule would do so again. Past this depth, differentiating throws.
  int nested_rules = 6;
};

/// The same function, with the same derivatives, from ops that a saved graph may hold. Its subgraphs stay as they are.
/// Throws if a user's op, or one that its gradient rule applies, has no decomposition.
Function storable(const Function& function, const Storage& storage = {});

}  // namespace weft::detail
