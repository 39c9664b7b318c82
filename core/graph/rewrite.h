// The driver of every pass that turns one graph into another.
#pragma once

#include "weft/core/graph/function.h"

namespace weft::detail {

/// Copies nodes from one graph into another, and remembers what each became.
class GraphCopier {
 public:
  using OpTransform = std::function<Op(const Op&)>;

  /// Each op passes through `transform`, if there is one.
  GraphCopier(Graph source, Graph target, OpTransform transform = {});

  /// Makes `copy` stand for `original`. Its node is then not copied, so all its outputs must be bound.
  void bind(ValueId original, const Value& copy);
  bool has_copied(int32_t node) const { return copies_.get({node}).present(); }
  /// Copies one node, whose inputs are copied already. It keeps its origin, unless the target has an op to blame.
  void copy_node(int32_t node);
  /// Copies all that `roots` depend on.
  Values copy(const std::vector<ValueId>& roots);

  Value operator[](ValueId original) const;

 private:
  Graph source_, target_;
  OpTransform transform_;
  ValueMap<ValueId> copies_;
};

/// What to change in a copy. Both parts are optional.
struct Rewrite {
  /// Gives each original node's op, before inference runs again.
  GraphCopier::OpTransform op{};
  /// Sees each new node, also those that it adds itself, as the rule of a NodeScope does.
  std::function<Values(const Graph& graph, Node& node)> node{};
};

/// The function in a new graph, without the nodes that its outputs do not need.
Function rewrite(const Function& function, const Rewrite& how = {});

/// The op with `change` applied to each of its subgraphs.
Op with_subgraphs(const Op& op, const std::function<Function(const Function&)>& change);

}  // namespace weft::detail
