// The one way to have a say in the nodes that other code adds to a graph.
#pragma once

#include <functional>

#include "weft/core/graph/graph.h"
#include "weft/core/graph/origin.h"

namespace weft::detail {

struct Node;

/// How deep rules and decompositions may call each other.
inline constexpr int max_decomposition_depth = 64;

/// While it lives, it takes part in each node that is added to a graph. Scopes nest, and may end in any order.
class NodeScope {
 public:
  /// Changes what new nodes record of their origin. Outer scopes come first.
  using Edit = std::function<void(Origin& origin)>;
  /// Sees a node after inference. It returns values to stand in for the node's, or nothing to pass the node, which it
  /// may have changed, to the next scope outside. The nodes that it adds come to it again, but to no scope inside it.
  using Rule = std::function<Values(Node& node)>;

  NodeScope(Graph graph, Edit edit, Rule rule = {});
  NodeScope(const NodeScope&) = delete;
  NodeScope& operator=(const NodeScope&) = delete;
  ~NodeScope();

  /// Takes a node through the graph's scopes, and appends it unless one stands other values in for it.
  static Values offer(const Graph& graph, Node& node);

 private:
  void enter();
  static Values offer_below(size_t level, const Graph& graph, Node& node);

  Graph graph_;
  Edit edit_;
  Rule rule_;
  Origin outside_;
  int depth_ = 0;            // Calls of the rule that have not returned.
  bool has_passed_ = false;  // A node that it passed on is with the scopes outside.
};

/// While it lives, new nodes inherit `origin`.
class InheritScope {
 public:
  InheritScope(const Graph& graph, Origin inherited)
      : inherited_(std::move(inherited)), scope_(graph, [this](Origin& origin) { origin = inherited_; }) {}

 private:
  Origin inherited_;
  NodeScope scope_;
};

}  // namespace weft::detail
