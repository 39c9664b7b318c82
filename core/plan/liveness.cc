#include "weft/core/plan/liveness.h"

#include <algorithm>

#include "weft/core/plan/subgraph_op.h"

namespace weft::detail {

Liveness::Liveness(const GraphData& graph, const std::vector<ValueId>& roots) {
  for (const ValueId root : roots) mark(root);
  std::vector<int32_t> candidates = needed_nodes(graph, roots, Follow::data_inputs);
  std::ranges::reverse(candidates);
  for (const int32_t n : candidates) {
    if (!is_needed(n)) continue;
    const Node& node = graph.nodes[n];
    std::vector<bool> taken;
    const SubgraphOp* holder = as_subgraph_op(node.op);
    if (holder != nullptr) {
      for (int32_t k = 0; k < std::ssize(node.outputs); ++k) taken.push_back(is_read({n, k}));
      taken = holder->inputs_read(taken);
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const bool reads = holder != nullptr ? taken[i] : node.op.signature().input(i).role != InputRole::shape;
      if (reads && node.inputs[i].present()) mark(node.inputs[i]);
    }
  }
}

}  // namespace weft::detail
