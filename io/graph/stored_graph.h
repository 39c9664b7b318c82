// What the formats of graph files share. Not public API.
#pragma once

#include <array>
#include <set>

#include "weft/core/graph/node.h"
#include "weft/io/graph/graph_module.h"

namespace weft::detail {

inline constexpr std::string_view saved_graph_format = "weft-graph";

/// What a saved graph calls each `DimParts::Kind`.
inline constexpr auto size_operations =
    std::to_array<std::string_view>({"add", "multiply", "divide", "min", "max", "broadcast", "deferred"});

/// No line of C++ is to blame for what a file says.
inline constexpr Location nowhere{nullptr, 0};

/// What an `Origin` points at to call a node by this name, which need not be an op of ours.
const Signature& label_named(const std::string& name);

/// The op of this name that a saved graph may hold, or null.
const Op* storable_op(std::string_view name);

/// What a Program of the module is asked for: its outputs, and then the values of its updates.
std::vector<ValueId> results_of(const GraphModule& module);

/// The effects that computing `results` sets off, in order.
std::vector<Effect> effects_of(const Graph& graph, const std::vector<ValueId>& results);

/// Adds an effect that builds on earlier ones to its target: the nodes between the trigger and the value are then
/// repeated, with what those have left in place of the target's read.
void add_effect(const Value& trigger, const Parameter& target, const Value& value);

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
