#include "weft/core/graph/rewrite.h"

namespace weft::detail {

Function rewrite(const Function& function, const Rewrite& how) {
  Function result;
  const NodeScope scope(result.graph, {},
                        [&](Node& node) { return how.node ? how.node(result.graph, node) : Values(); });
  GraphCopier copier(function.graph, result.graph, how.op);
  result.inputs = ids_in(result.graph, copier.copy(function.inputs), "function");
  result.outputs = ids_in(result.graph, copier.copy(function.outputs), "function");
  return result;
}

Op with_subgraphs(const Op& op, const std::function<Function(const Function&)>& change) {
  return op.edited([&](const Field& field) {
    if (const auto* subgraph = std::get_if<std::shared_ptr<const Function>*>(&field.target)) {
      **subgraph = std::make_shared<const Function>(change(***subgraph));
    }
  });
}

}  // namespace weft::detail
