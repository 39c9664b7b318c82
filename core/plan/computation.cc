#include "weft/core/plan/computation.h"

#include <algorithm>

namespace weft::detail {
namespace {

const std::string& input_name(const Node& node) { return node.op.get<InputOp>().name; }

void add_effects(Computation& computation) {
  const GraphData& data = Access::data(computation.graph);
  if (data.effects.empty()) return;
  const std::vector<int32_t> computed = needed_nodes(data, computation.roots(), Follow::data_inputs);
  std::vector<Computation::Write>& writes = computation.writes;
  const size_t asked_for = writes.size();
  std::unordered_map<const ParameterState*, size_t> places;
  for (const Computation::Write& write : writes) places.emplace(&Access::state(write.target), places.size());
  for (const Effect& effect : data.effects) {
    if (!std::ranges::binary_search(computed, effect.trigger.node)) continue;
    const Location where = data.nodes[effect.value.node].origin.where;
    const auto [place, is_first] = places.emplace(&Access::state(effect.target), writes.size());
    const auto earlier = writes.begin() + static_cast<int64_t>(place->second);
    if (is_first) {
      writes.push_back({effect.target, effect.value, where});
    } else if (place->second < asked_for) {
      fail("assign: \"{}\" is written twice{}{}", effect.target.name(), at_line(earlier->where), at_line(where));
    } else if (effect.after) {
      earlier->value = Access::id(effect.after(Access::value(computation.graph, earlier->value)));
    } else {
      earlier->value = effect.value;
    }
  }
}

void check_inputs(const Computation& computation) {
  const GraphData& data = Access::data(computation.graph);
  ValueMap<bool> listed;
  for (const ValueId input : computation.inputs) {
    const Node& node = data.nodes[input.node];
    require(node.op.get_if<InputOp>() != nullptr, "compile: an input must come from Graph::input, not from {}{}",
            node.op.name(), at_line(node.origin.where));
    require(!listed[input], "compile: the input \"{}\" is listed twice", input_name(node));
    listed[input] = true;
  }
  for (const int32_t n : needed_nodes(data, computation.roots(), Follow::data_inputs)) {
    const Node& node = data.nodes[n];
    if (node.inputs.empty() && !listed.get({n}) && node.op.get_if<InputOp>() != nullptr) {
      fail("compile: the input \"{}\" is needed but not listed{}", input_name(node), at_line(node.origin.where));
    }
  }
}

}  // namespace

Computation Computation::of(const Values& inputs, const Values& outputs, const Updates& updates) {
  require(!outputs.empty() || !updates.writes().empty(), "compile: there are no outputs and no updates");
  const Graph graph = (outputs.empty() ? updates.writes()[0].value : outputs[0]).graph();
  Computation computation{graph, ids_in(graph, inputs, "compile"), ids_in(graph, outputs, "compile"), {}, {}};
  for (const Updates::Write& write : updates.writes()) {
    computation.writes.push_back({write.target, ids_in(graph, {write.value}, "compile")[0], write.where});
  }
  add_effects(computation);
  check_inputs(computation);
  return computation;
}

std::vector<ValueId> Computation::roots() const {
  std::vector<ValueId> all = outputs;
  for (const Write& write : writes) all.push_back(write.value);
  all.insert(all.end(), checks.begin(), checks.end());
  return all;
}

SizeBindings Computation::bind_sizes(const std::vector<TensorType>& fed) const {
  const GraphData& data = Access::data(graph);
  require(fed.size() == inputs.size(), "Program: it takes {} inputs, not {}", inputs.size(), fed.size());
  SizeBindings bindings;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape& declared = data.type(inputs[i]).shape;
    for (size_t axis = 0; axis < std::min(declared.size(), fed[i].shape.size()); ++axis) {
      const std::string* name = name_of(declared[axis]);
      if (name != nullptr && std::ranges::count(bindings, *name, &SizeBindings::value_type::first) == 0) {
        bindings.emplace_back(*name, fed[i].shape[axis].value());
      }
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Node& node = data.nodes[inputs[i].node];
    const TensorType& declared = node.outputs[0];
    TensorType expected = declared;
    if (declared.rank() == fed[i].rank()) {
      for (Dim& dim : expected.shape) dim = evaluate(dim, bindings);
    }
    if (expected != fed[i]) {
      fail("Program: the input \"{}\" is {}{}, but was given {}{}", input_name(node), declared,
           expected != declared ? message(", here {}", expected) : "", fed[i], at_line(node.origin.where));
    }
  }
  return bindings;
}

}  // namespace weft::detail
