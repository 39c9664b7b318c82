#pragma once

#include <string>
#include <vector>

#include "weft/core/graph/graph.h"
#include "weft/core/graph/updates.h"

namespace weft {

/// A value and what a module calls it.
struct NamedValue {
  std::string name;
  Value value;
};

/// Values with names, in order.
using NamedValues = std::vector<NamedValue>;

/// A part of a graph with names for its ways in and out: what an ONNX file or a saved graph holds. Its values are
/// ordinary Values, to compile, to differentiate and to build on.
class GraphModule {
 public:
  /// The first three are as for `compile`. `inner` names more values, for those who load the module to build on.
  /// Throws if `compile` would, or unless the inputs, and the outputs, have distinct names.
  GraphModule(Values inputs, const NamedValues& outputs, Updates updates = {}, NamedValues inner = {});

  /// What to pass to `compile`.
  const Values& inputs() const { return inputs_; }
  const Values& outputs() const { return outputs_; }
  const Updates& updates() const { return updates_; }
  /// The names of the inputs and of the outputs, in the same order.
  const std::vector<std::string>& input_names() const { return input_names_; }
  const std::vector<std::string>& output_names() const { return output_names_; }
  /// The other values that have names. Those of an ONNX model are the results of its nodes, in order.
  const NamedValues& inner() const { return inner_; }
  /// The graph that holds all of these.
  Graph graph() const;

  /// The output, input or inner value of this name. Throws if there is none.
  Value operator[](const std::string& name) const;

  /// The parameters that a gradient of the outputs reaches. Running statistics and random states are not among them.
  Parameters parameters() const;
  /// What a Checkpoint holds of it: all parameters that it reads or writes, such as running statistics, generators and
  /// an optimizer's moments. A name that is taken gets a number: "weight", "weight_1".
  NamedParameters state() const;
  /// Starts its random generators anew. Until then they go on from the state that they were built or saved with.
  void seed(uint64_t seed) const;

  /// Applies the module like a layer: copies its nodes into the graph of `arguments`, which stand for its inputs and
  /// give their sizes to its named ones. The parameters are shared. Each call draws random numbers of its own, and
  /// moves batch norm's statistics once. `updates()` are left out.
  Values operator()(const Values& arguments, Location where = {}) const;

 private:
  Values inputs_, outputs_;
  std::vector<std::string> input_names_, output_names_;
  Updates updates_;
  NamedValues inner_;
};

}  // namespace weft
