#include "weft/core/plan/pins.h"

namespace weft::detail {
namespace {

/// Pins the nodes that lead up to `value` and have its shape, as far back as the gradient.
void pin_update(const GraphData& graph, ValueId value, const Pin& pin, ValueMap<Pin>& pins) {
  const Shape& shape = graph.type(value).shape;
  for (std::vector<ValueId> pending{value}; !pending.empty();) {
    const ValueId id = pending.back();
    pending.pop_back();
    if (!id.present() || pins.get({id.node}) || graph.type(id).shape != shape) continue;
    const Node& node = graph.nodes[id.node];
    if (node.origin.backward || is_source(node)) continue;
    pins[{id.node}] = pin;
    pending.insert(pending.end(), node.inputs.begin(), node.inputs.end());
  }
}

}  // namespace

ValueMap<Pin> pins_of(const Computation& computation, const std::vector<int32_t>& needed) {
  const GraphData& graph = Access::data(computation.graph);
  ValueMap<Pin> pins, pin_of_reader;
  for (const int32_t n : needed) {
    const Node& node = graph.nodes[n];
    if (!node.origin.pin) continue;
    pins[{n}] = node.origin.pin;
    for (const ValueId input : node.inputs) {
      if (input.present() && !pin_of_reader.get(input)) pin_of_reader[input] = node.origin.pin;
    }
  }
  for (const Computation::Write& write : computation.writes) {
    const auto read = graph.reads.find(&Access::state(write.target));
    if (read == graph.reads.end()) continue;
    if (const Pin pin = pin_of_reader.get(read->second)) pin_update(graph, write.value, pin, pins);
  }
  return pins;
}

}  // namespace weft::detail
