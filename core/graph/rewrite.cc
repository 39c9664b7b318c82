#include "weft/core/graph/rewrite.h"

namespace weft::detail {

GraphCopier::GraphCopier(Graph source, Graph target, OpTransform transform)
    : source_(std::move(source)), target_(std::move(target)), transform_(std::move(transform)) {}

Value GraphCopier::operator[](ValueId original) const { return Access::value(target_, copies_.get(original)); }

void GraphCopier::bind(ValueId original, const Value& copy) {
  require(!copy.defined() || &Access::data(copy) == &Access::data(target_), "the values belong to different graphs");
  copies_[original] = Access::id(copy);
}

void GraphCopier::copy_node(int32_t node) {
  const Node& original = Access::data(source_).nodes[node];
  std::optional<InheritScope> scope;
  if (Access::data(target_).ambient.op == nullptr) scope.emplace(target_, original.origin);
  if (const auto* read = original.inputs.empty() ? original.op.get_if<ReadOp>() : nullptr) {
    return bind({node}, target_.read(read->parameter));
  }
  Op op = original.op;
  try {
    if (transform_) op = transform_(op);
  } catch (const Error& error) {
    fail_at(original.origin, error.what());
  }
  Values inputs;
  inputs.reserve(original.inputs.size());
  for (const ValueId id : original.inputs) inputs.push_back((*this)[id]);
  const Values copies = add_resolved(target_, op, inputs);
  for (int32_t k = 0; k < std::ssize(copies); ++k) bind({node, k}, copies[k]);
}

Values GraphCopier::copy(const std::vector<ValueId>& roots) {
  for (const int32_t node : needed_nodes(Access::data(source_), roots, Follow::all_inputs)) {
    if (!has_copied(node)) copy_node(node);
  }
  Values values;
  for (const ValueId root : roots) values.push_back((*this)[root]);
  return values;
}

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
