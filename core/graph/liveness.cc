#include "weft/core/graph/liveness.h"

#include <algorithm>

#include "weft/core/graph/loop.h"

namespace weft::detail {

Liveness::Liveness(const GraphData& graph, const std::vector<ValueId>& roots) : first_{0} {
  for (const Node& node : graph.nodes) first_.push_back(first_.back() + std::ssize(node.outputs));
  read_.resize(first_.back());
  for (const ValueId root : roots) mark(root);
  for (auto n = static_cast<int32_t>(graph.nodes.size()) - 1; n >= 0; --n) {
    if (!is_needed(n)) continue;
    const Node& node = graph.nodes[n];
    std::vector<bool> taken;
    const auto* loop = node.op.get_if<Loop>();
    if (loop != nullptr) taken = loop->inputs_read({read_.begin() + first_[n], read_.begin() + first_[n + 1]});
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const bool reads = loop != nullptr ? taken[i] : node.op.signature().input(i).role != InputRole::shape;
      if (reads && node.inputs[i].present()) mark(node.inputs[i]);
    }
  }
}

bool Liveness::is_needed(int32_t node) const {
  return std::any_of(read_.begin() + first_[node], read_.begin() + first_[node + 1], std::identity());
}

}  // namespace weft::detail
