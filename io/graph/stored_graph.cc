#include "weft/io/graph/stored_graph.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "weft/autograd/control/cond_op.h"
#include "weft/autograd/control/scan_op.h"
#include "weft/autograd/custom_gradient_op.h"
#include "weft/autograd/solvers/roots_op.h"
#include "weft/autograd/vmap/mapped_op.h"
#include "weft/ops/builtin.h"

namespace weft::detail {

const Signature& label_named(const std::string& name) {
  static std::mutex mutex;
  static std::map<std::string, Signature> labels;
  const std::scoped_lock lock(mutex);
  return labels.try_emplace(name, Signature{name, name, {}, {}}).first->second;
}

const Op* storable_op(std::string_view name) {
  static const OpRegistry ops = [] {
    OpRegistry all = builtin_ops();
    all.add<InputOp, ConstantOp, ReadOp, Scan, While, Cond, Mapped, FindRoot, FixedPoint, CustomGradient>();
    return all;
  }();
  const auto found = ops.all().find(name);
  return found != ops.all().end() ? &found->second : nullptr;
}

std::string UniqueNames::take(const std::string& wanted) {
  std::string name = wanted;
  while (name.empty() || !taken_.insert(name).second) name = message("{}_{}", wanted, ++numbers_[wanted]);
  return name;
}

std::vector<ValueId> results_of(const GraphModule& module) {
  Values results = module.outputs();
  for (const Updates::Write& write : module.updates().writes()) results.push_back(write.value);
  return ids_in(module.graph(), results, "GraphModule");
}

std::vector<Effect> effects_of(const Graph& graph, const std::vector<ValueId>& results) {
  const std::vector<int32_t> computed = needed_nodes(Access::data(graph), results, Follow::data_inputs);
  std::vector<Effect> effects;
  std::ranges::copy_if(Access::data(graph).effects, std::back_inserter(effects),
                       [&](const Effect& effect) { return std::ranges::binary_search(computed, effect.trigger.node); });
  return effects;
}

void add_effect(const Value& trigger, const Parameter& target, const Value& value) {
  const auto after = [first = Access::id(trigger).node + 1, target, result = Access::id(value)](const Value& earlier) {
    const Graph graph = earlier.graph();
    ValueMap<ValueId> repeated;
    repeated[Access::id(graph.read(target))] = Access::id(earlier);
    const auto latest = [&](ValueId id) { return repeated.get(id).present() ? repeated.get(id) : id; };
    for (const int32_t n : needed_nodes(Access::data(graph), {result}, Follow::all_inputs, first)) {
      const Node& node = Access::data(graph).nodes[n];
      std::vector<ValueId> inputs = node.inputs;
      std::ranges::transform(inputs, inputs.begin(), latest);
      if (inputs == node.inputs) continue;
      const InheritScope scope(graph, node.origin);
      const Values outputs = add_resolved(graph, node.op, values_of(graph, inputs));
      for (int32_t k = 0; k < std::ssize(outputs); ++k) repeated[{n, k}] = Access::id(outputs[k]);
    }
    return Access::value(graph, latest(result));
  };
  Access::data(value).effects.push_back({Access::id(trigger), target, Access::id(value), after});
}

}  // namespace weft::detail
