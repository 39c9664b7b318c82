#pragma once

#include <functional>
#include <vector>

#include "weft/core/graph/node.h"

namespace weft::detail {

/// Copies nodes from one graph into another, and remembers what each became.
class GraphCopier {
 public:
  using OpTransform = std::function<Op(const Op&)>;

  /// Each op passes through `transform`, if there is one.
  GraphCopier(Graph source, Graph target, OpTransform transform = {});

  /// Makes `copy` stand for the only output of `original`'s node.
  void bind(ValueId original, const Value& copy) { remember(original.node, {copy}); }
  bool has_copied(int32_t node) const { return copies_.get({node}).present(); }
  /// Copies one node, whose inputs are copied already. It keeps its origin, unless the target has an op to blame.
  void copy_node(int32_t node);
  /// Copies all that `roots` depend on.
  Values copy(const std::vector<ValueId>& roots);

  Value operator[](ValueId original) const;

 private:
  void remember(int32_t node, const Values& copies);

  Graph source_, target_;
  OpTransform transform_;
  ValueMap<ValueId> copies_;
};

/// A graph with a list of inputs and of outputs. An op that owns a subgraph holds one as an attribute.
struct Function {
  Graph graph;
  std::vector<ValueId> inputs, outputs;
  /// Tells functions apart, which an address does not once it is freed. Copies share it.
  int64_t serial = next_serial();

  static int64_t next_serial();

  /// Builds a function in a new graph, by calling `body` on inputs of the given types.
  static Function trace(const std::vector<TensorType>& types, const std::function<Values(const Values&)>& body);

  /// Appends an input. The trap for NaN passes over it: the caller has checked it.
  Value add_input(const std::string& name, const TensorType& type);

  std::vector<TensorType> types(const std::vector<ValueId>& ids) const;
  /// The parameters that the outputs depend on.
  Parameters parameters() const;
  /// The same function in a new graph, with one more input in place of each of `parameters`.
  Function with_inputs_for(const Parameters& parameters) const;
  /// The same function in a new graph, with each op replaced.
  Function transformed(const GraphCopier::OpTransform& transform) const;

  /// Copies the nodes into `target`, applied to `arguments`.
  Values inlined(const Graph& target, const Values& arguments) const;
};

}  // namespace weft::detail
