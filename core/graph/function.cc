#include "weft/core/graph/function.h"

#include <atomic>

#include "weft/core/graph/rewrite.h"

namespace weft::detail {

GraphCopier::GraphCopier(Graph source, Graph target, OpTransform transform)
    : source_(std::move(source)), target_(std::move(target)), transform_(std::move(transform)) {}

Value GraphCopier::operator[](ValueId original) const { return Access::value(target_, copies_.get(original)); }

void GraphCopier::remember(int32_t node, const Values& copies) {
  for (int32_t k = 0; k < std::ssize(copies); ++k) {
    require(!copies[k].defined() || &Access::data(copies[k]) == &Access::data(target_),
            "the values belong to different graphs");
    copies_[{node, k}] = Access::id(copies[k]);
  }
}

void GraphCopier::copy_node(int32_t node) {
  const Node& original = Access::data(source_).nodes[node];
  const Origin& ambient = Access::data(target_).ambient;
  const InheritScope scope(target_, ambient.op != nullptr ? ambient : original.origin);
  if (const auto* read = original.op.get_if<ReadOp>()) {
    remember(node, {target_.read(read->parameter)});
    return;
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
  remember(node, add_resolved(target_, op, inputs));
}

Values GraphCopier::copy(const std::vector<ValueId>& roots) {
  for (const int32_t node : needed_nodes(Access::data(source_), roots, Follow::all_inputs)) {
    if (!has_copied(node)) copy_node(node);
  }
  Values values;
  for (const ValueId root : roots) values.push_back((*this)[root]);
  return values;
}

int64_t Function::next_serial() {
  static std::atomic<int64_t> count = 0;
  return ++count;
}

Value Function::add_input(const std::string& name, const TensorType& type) {
  const InheritScope scope(graph, {.intermediate = true});
  Value input = graph.input(name, type.dtype, type.shape, {nullptr, 0});
  inputs.push_back(Access::id(input));
  return input;
}

std::vector<TensorType> Function::types(const std::vector<ValueId>& ids) const {
  std::vector<TensorType> found;
  found.reserve(ids.size());
  for (const ValueId id : ids) found.push_back(Access::data(graph).type(id));
  return found;
}

Function Function::trace(const std::vector<TensorType>& types, const std::function<Values(const Values&)>& body) {
  Function function;
  Values arguments;
  for (const TensorType& type : types) arguments.push_back(function.add_input(std::to_string(arguments.size()), type));
  function.outputs = ids_in(function.graph, body(arguments), "a function must compute its results from its arguments");
  return function;
}

Parameters Function::parameters() const {
  const GraphData& data = Access::data(graph);
  Parameters found;
  for (const int32_t node : needed_nodes(data, outputs, Follow::all_inputs)) {
    if (const auto* read = data.nodes[node].op.get_if<ReadOp>()) found.push_back(read->parameter);
  }
  return found;
}

Function Function::with_inputs_for(const Parameters& parameters) const {
  const GraphData& data = Access::data(graph);
  Function result;
  GraphCopier copier(graph, result.graph);
  result.inputs = ids_in(result.graph, copier.copy(inputs), "function");
  for (const Parameter& parameter : parameters) {
    const Value input = result.add_input(parameter.name(), parameter.type());
    if (const auto read = data.reads.find(&Access::state(parameter)); read != data.reads.end()) {
      copier.bind(read->second, input);
    }
  }
  result.outputs = ids_in(result.graph, copier.copy(outputs), "function");
  return result;
}

Function Function::transformed(const GraphCopier::OpTransform& transform) const { return rewrite(*this, {transform}); }

Values Function::inlined(const Graph& target, const Values& arguments) const {
  GraphCopier copier(graph, target);
  for (size_t i = 0; i < inputs.size(); ++i) copier.bind(inputs[i], arguments.at(i));
  return copier.copy(outputs);
}

}  // namespace weft::detail
