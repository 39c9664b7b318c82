// What the gradient rules of ops with subgraphs share.
#pragma once

#include "weft/autograd/backward_pass.h"
#include "weft/core/graph/function.h"

namespace weft::detail {

/// A graph for a subgraph, whose nodes get the line, the scope and the pin that new nodes of `outer` get. Nodes that
/// are copied in keep the blame for their own errors.
Graph graph_inside(const Graph& outer);

inline Purpose purpose_of(const Backward& b) {
  return b.for_forward_mode() ? Purpose::forward_mode : Purpose::gradient;
}

/// The gradient of a body as a function of its own, which computes the body again.
class Pullback {
 public:
  /// The node's inputs from `first` on stand for the body's, and its outputs too.
  Pullback(const Function& body, const Backward& b, size_t first);

  /// For each input of the body, whether its gradient is wanted and anything reaches it.
  std::vector<bool> reached() const;

  /// Makes the function give these inputs' gradients.
  void set_outputs(const std::vector<bool>& inputs);

  /// Puts each of the results, which are the gradients of `inputs`, at the place of its input of the node.
  Gradients spread(const Values& parts, const std::vector<bool>& inputs) const;

  Function function;  ///< It takes the body's inputs, and then the outputs' gradients that are defined.
  Values operands;    ///< What to apply it to, in the graph of the node.
  Values results;     ///< Of the body, in the function's graph.

 private:
  size_t first_;
  Values gradients_;
};

/// For each input of the function, whether a gradient of `results` may reach it.
std::vector<bool> inputs_behind(const Function& function, const std::vector<ValueId>& results);

}  // namespace weft::detail
