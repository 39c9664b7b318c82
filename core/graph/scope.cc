#include "weft/core/graph/scope.h"

#include <algorithm>

#include "weft/core/graph/node.h"

namespace weft::detail {
namespace {

/// Gives a variable another value until it is destroyed.
template <class T>
class Changed {
 public:
  Changed(T& variable, T value) : variable_(variable), before_(std::exchange(variable, value)) {}
  Changed(const Changed&) = delete;
  Changed& operator=(const Changed&) = delete;
  ~Changed() { variable_ = before_; }

 private:
  T& variable_;
  T before_;
};

}  // namespace

NodeScope::NodeScope(Graph graph, Edit edit, Rule rule)
    : graph_(std::move(graph)), edit_(std::move(edit)), rule_(std::move(rule)) {
  GraphData& data = Access::data(graph_);
  enter();
  data.scopes.push_back(this);
}

void NodeScope::enter() {
  Origin& ambient = graph_.data_->ambient;
  outside_ = ambient;
  if (edit_) edit_(ambient);
}

NodeScope::~NodeScope() {
  GraphData& data = *graph_.data_;
  data.ambient = std::move(outside_);
  // Assigning to a scope's owner starts the new scope before it ends the old one.
  auto inner = data.scopes.erase(std::ranges::find(data.scopes, this));
  for (; inner != data.scopes.end(); ++inner) (*inner)->enter();
}

Values NodeScope::offer(const Graph& graph, Node& node) {
  return offer_below(Access::data(graph).scopes.size(), graph, node);
}

Values NodeScope::offer_below(size_t level, const Graph& graph, Node& node) {
  while (level > 0) {
    NodeScope& scope = *Access::data(graph).scopes[--level];
    if (!scope.rule_ || scope.has_passed_) continue;
    // Each level of a decomposition may also take a cast or a simplification.
    if (scope.depth_ == 2 * max_decomposition_depth) fail_at(node.origin, "its decomposition never ends");
    const Changed deeper(scope.depth_, scope.depth_ + 1);
    if (Values results = scope.rule_(node); !results.empty()) return results;
    const Changed passed(scope.has_passed_, true);
    return offer_below(level, graph, node);
  }

  return append_node(graph, std::move(node));
}

}  // namespace weft::detail
