#pragma once

#include <functional>
#include <vector>

#include "weft/core/graph/node.h"

namespace weft::detail {

/// A graph with a list of inputs and of outputs. An op that owns a subgraph holds one as an attribute.
struct Function {
  Graph graph;
  std::vector<ValueId> inputs, outputs;
  /// Tells functions apart, which an address does not once it is freed. Copies share it.
  int64_t serial = next_serial();

  static int64_t next_serial();

  /// Builds a function in a new graph, by calling `body` on inputs of the given types.
  static Function of(const std::vector<TensorType>& types, const std::function<Values(const Values&)>& body);

  /// Appends an input. The trap for NaN passes over it: the caller has checked it.
  Value add_input(const std::string& name, const TensorType& type);

  std::vector<TensorType> types(const std::vector<ValueId>& ids) const;
  /// The parameters that the outputs depend on.
  Parameters parameters(Follow follow = Follow::all_inputs) const;
  /// The same function in a new graph, with one more input in place of each of `parameters`.
  Function with_inputs_for(const Parameters& parameters) const;
  /// Copies the nodes into `target`, applied to `arguments`.
  Values inlined(const Graph& target, const Values& arguments) const;
};

}  // namespace weft::detail
