#include "weft/core/graph/function.h"

#include <atomic>

#include "weft/core/graph/rewrite.h"

namespace weft::detail {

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

Function Function::of(const std::vector<TensorType>& types, const std::function<Values(const Values&)>& body) {
  Function function;
  Values arguments;
  for (const TensorType& type : types) arguments.push_back(function.add_input(std::to_string(arguments.size()), type));
  function.outputs = ids_in(function.graph, body(arguments), "a function must compute its results from its arguments");
  return function;
}

Parameters Function::parameters(Follow follow) const {
  const GraphData& data = Access::data(graph);
  Parameters found;
  for (const int32_t node : needed_nodes(data, outputs, follow)) {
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

Values Function::inlined(const Graph& target, const Values& arguments) const {
  GraphCopier copier(graph, target);
  for (size_t i = 0; i < inputs.size(); ++i) copier.bind(inputs[i], arguments.at(i));
  return copier.copy(outputs);
}

}  // namespace weft::detail
