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

  /// It takes the body's inputs, and then the outputs' gradients that are defined. It gives the gradients of the inputs
  /// that are `reached`. Call it once.
  Function finished() const;

  /// Puts each result of that function at the place of its input of the node.
  Gradients spread(const Values& parts) const;

  /// For each input of the body, whether its gradient is wanted and anything reaches it. One that is set later gets
  /// zeros.
  std::vector<bool> reached;
  Values operands;  ///< What to apply the function to, in the graph of the node.
  Values results;   ///< Of the body, in the function's graph.

 private:
  Function function_;
  size_t first_;
  Values gradients_;
};

/// For each input of the function, whether a gradient of `results` may reach it.
std::vector<bool> inputs_behind(const Function& function, const std::vector<ValueId>& results);

}  // namespace weft::detail
