// What the formats of graph files share. Not public API.
#pragma once

#include <array>
#include <set>

#include "weft/core/graph/node.h"
#include "weft/core/graph/updates.h"

namespace weft::detail {

inline constexpr std::string_view saved_graph_format = "weft-graph", saved_graph_version = "1";

/// What a saved graph calls each `DimParts::Kind`.
inline constexpr auto size_operations =
    std::to_array<std::string_view>({"add", "multiply", "divide", "min", "max", "broadcast", "deferred"});

/// No line of C++ is to blame for what a file says.
inline constexpr Location nowhere{nullptr, 0};

/// What an `Origin` points at to call a node by this name, which need not be an op of ours.
const Signature& label_named(const std::string& name);

/// The op of this name that a saved graph may hold, or null.
const Op* storable_op(std::string_view name);

/// The effects that a Program of these would have, one for each parameter.
std::vector<Effect> effects_of(const Values& inputs, const Values& outputs, const Updates& updates);

/// Hands out each name once.
class UniqueNames {
 public:
  /// `wanted` if it is free, and otherwise with a number after it.
  std::string take(const std::string& wanted);

 private:
  std::set<std::string> taken_;
  std::unordered_map<std::string, int64_t> numbers_;
};

}  // namespace weft::detail
