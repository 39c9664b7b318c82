#include "weft/core/graph/node.h"

#include <algorithm>
#include <queue>
#include <utility>

namespace weft {
namespace detail {
namespace {

/// The inputs' ids, with absent optional ones filled in.
std::vector<ValueId> checked_inputs(const GraphData& graph, const Signature& signature, const Values& inputs) {
  const bool variadic = !signature.inputs.empty() && signature.inputs.back().variadic;
  require(variadic || inputs.size() <= signature.inputs.size(), "takes at most {} inputs, not {}",
          signature.inputs.size(), inputs.size());
  std::vector<ValueId> ids(std::max(inputs.size(), signature.inputs.size()));
  for (size_t i = 0; i < ids.size(); ++i) {
    const InputSpec& spec = signature.input(i);
    if (i < inputs.size() && inputs[i].defined()) {
      require(&Access::data(inputs[i]) == &graph, "the input \"{}\" belongs to another graph", spec.name);
      ids[i] = Access::id(inputs[i]);
      require(graph.nodes[ids[i].node].extraction != Node::Extraction::bound,
              "the input \"{}\" has leaked from a body, and has no value outside it; return it from the body",
              spec.name);
    } else {
      require(spec.optional, "the input \"{}\" is missing", spec.name);
    }
  }
  return ids;
}

OutputTypes shared_types(const GraphData& graph, std::vector<TensorType> types) {
  constexpr int32_t neighbours = 4;
  for (int32_t n = graph.size() - 1; n >= std::max(graph.size() - neighbours, 0); --n) {
    if (std::ranges::equal(graph.nodes[n].outputs, types)) return graph.nodes[n].outputs;
  }
  for (const TensorType& type : types) check_limits(type);
  return types;
}

Values add_node(const Graph& graph, const Op& op, const Values& inputs, Location where, bool resolve) {
  GraphData& data = Access::data(graph);
  Node node{op, {}, {}, origin_for(data, op, where)};
  try {
    node.inputs = checked_inputs(data, op.signature(), inputs);
    const InputTypes types = data.types(node.inputs);
    if (resolve) node.op = op.resolved(types);
    node.outputs = shared_types(data, node.op.body().call_infer(types));
  } catch (const Error& error) {
    const bool inner = node.origin.op != &op.signature();
    fail_at(node.origin, inner ? op.name() + ": " + error.what() : error.what());
  }
  return NodeScope::offer(graph, node);
}

}  // namespace

Origin origin_for(const GraphData& graph, const Op& op, Location where) {
  Origin origin = graph.ambient;
  if (origin.where.file == nullptr && origin.op == nullptr) origin.where = where;
  if (origin.op == nullptr) origin.op = &op.signature();
  return origin;
}

bool is_source(const Node& node) {
  return node.inputs.empty() && (node.op.get_if<ConstantOp>() != nullptr || node.op.get_if<ReadOp>() != nullptr ||
                                 node.op.get_if<InputOp>() != nullptr);
}

InputTypes GraphData::types(const std::vector<ValueId>& ids) const {
  InputTypes found;
  found.reserve(ids.size());
  for (const ValueId id : ids) found.push_back(id.present() ? &type(id) : nullptr);
  return found;
}

Values values_of(const Graph& graph, const std::vector<ValueId>& ids) {
  Values values;
  values.reserve(ids.size());
  for (const ValueId id : ids) values.push_back(Access::value(graph, id));
  return values;
}

Values outputs_of(const Graph& graph, int32_t node) {
  Values values(Access::data(graph).nodes[node].outputs.size());
  for (int32_t k = 0; k < std::ssize(values); ++k) values[k] = Access::value(graph, {node, k});
  return values;
}

std::vector<ValueId> ids_in(const Graph& graph, const Values& values, std::string_view who) {
  std::vector<ValueId> ids;
  for (const Value& value : values) {
    require(value.defined(), "{}: one of the values is undefined", who);
    require(&Access::data(value) == &Access::data(graph), "{}: the values belong to different graphs", who);
    ids.push_back(Access::id(value));
  }
  return ids;
}

Values add_resolved(const Graph& graph, const Op& op, const Values& inputs, Location where) {
  return add_node(graph, op, inputs, where, false);
}

Values append_node(const Graph& graph, Node node) {
  GraphData& data = Access::data(graph);
  if (const auto* read = node.inputs.empty() ? node.op.get_if<ReadOp>() : nullptr) {
    const auto [found, is_new] = data.reads.emplace(&Access::state(read->parameter), ValueId{data.size()});
    if (!is_new) return {Access::value(graph, found->second)};
  }
  for (const ValueId input : node.inputs) {
    if (input.present()) data.has_reader[input] = true;
  }
  data.nodes.push_back(std::move(node));
  return outputs_of(graph, data.size() - 1);
}

std::vector<int32_t> needed_nodes(const GraphData& graph, const std::vector<ValueId>& roots, Follow follow,
                                  int32_t first) {
  // Taking the latest node first gives the order, and meets each node after all of its readers.
  std::priority_queue<int32_t> pending;
  ValueMap<bool> is_found;
  const auto reach = [&](ValueId id) {
    if (id.node < first || (follow == Follow::differentiable_inputs && !is_inexact(graph.type(id).dtype))) return;
    if (!std::exchange(is_found[{id.node}], true)) pending.push(id.node);
  };
  std::ranges::for_each(roots, reach);
  std::vector<int32_t> needed;
  while (!pending.empty()) {
    const Node& node = graph.nodes[needed.emplace_back(pending.top())];
    pending.pop();
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const InputRole role = node.op.signature().input(i).role;
      const bool is_data = follow == Follow::data_inputs && role != InputRole::shape;
      if (follow == Follow::all_inputs || is_data || role == InputRole::differentiable) reach(node.inputs[i]);
    }
  }
  std::ranges::reverse(needed);
  return needed;
}

std::vector<bool> reachable(const GraphData& graph, const std::vector<ValueId>& roots, Follow follow) {
  std::vector<bool> reached(graph.nodes.size());
  for (const int32_t node : needed_nodes(graph, roots, follow)) reached[node] = true;
  return reached;
}

void check_stand_ins(const Node& node, const Values& results) {
  if (results.size() != node.outputs.size()) {
    fail_at(node.origin, message("{} is rewritten to {} values, not {}", node.op, results.size(), node.outputs.size()));
  }
  for (size_t k = 0; k < results.size(); ++k) {
    if (!types_may_equal(results[k].type(), node.outputs[k])) {
      fail_at(node.origin, message("{} is rewritten to {}, not {}", node.op, results[k].type(), node.outputs[k]));
    }
  }
}

}  // namespace detail

Values apply_all(const Graph& graph, const Op& op, const Values& inputs, Location where) {
  return detail::add_node(graph, op, inputs, where, true);
}

Values apply_all(const Op& op, const Values& inputs, Location where) {
  const auto first = std::ranges::find_if(inputs, &Value::defined);
  if (first == inputs.end()) fail("{}: it has no input{}", op.name(), detail::at_line(where));
  return apply_all(first->graph(), op, inputs, where);
}

Value apply_op(const Op& op, const Values& inputs, Location where) { return apply_all(op, inputs, where).at(0); }

}  // namespace weft
