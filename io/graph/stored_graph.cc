#include "weft/io/graph/stored_graph.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <span>

#include "weft/autograd/control/scan_op.h"
#include "weft/autograd/custom_gradient_op.h"
#include "weft/core/plan/computation.h"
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
    all.add<Scan>();
    all.add(blank_custom_gradient());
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

std::vector<Effect> effects_of(const Values& inputs, const Values& outputs, const Updates& updates) {
  const Computation computation = Computation::of(inputs, outputs, updates);
  const GraphData& data = Access::data(computation.graph);
  const std::vector<bool> computed = reachable(data, computation.roots(), Follow::data_inputs);
  std::vector<Effect> effects;
  for (const Computation::Write& write : std::span(computation.writes).subspan(updates.writes().size())) {
    const auto first = std::ranges::find_if(data.effects, [&](const Effect& effect) {
      return effect.target == write.target && computed[effect.trigger.node];
    });
    effects.push_back({first->trigger, write.target, write.value});
  }
  return effects;
}

}  // namespace weft::detail
