#include "weft/core/plan/specialize.h"

#include <algorithm>
#include <memory_resource>

#include "weft/core/graph/op/attributes.h"
#include "weft/core/graph/rewrite.h"
#include "weft/core/plan/finite_check.h"
#include "weft/core/plan/liveness.h"
#include "weft/core/plan/placer.h"

namespace weft::detail {
namespace {

using Pin = std::shared_ptr<const std::string>;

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

/// For each needed node, the backend that it must run on, or null. Besides the nodes that were pinned, an optimizer's
/// work on a parameter follows the first pinned node that reads it, so that the parameter and its state stay in one
/// place.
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

class Specializer {
 public:
  Specializer(Graph graph, const KernelTable& table, const PlanOptions& options, int depth = 0)
      : graph_(std::move(graph)),
        data_(Access::data(graph_)),
        table_(table),
        options_(options),
        depth_(depth),
        scope_(graph_, {}, [this](Node& node) { return specialized(node); }) {}

 private:
  struct Reader {
    std::string_view key;
    std::span<const ValueId> results{};
    Reader* next = nullptr;
  };

  Values specialized(Node& node) {
    if (!options_.optimizations.simplify || (is_source(node) && node.op.get_if<ConstantOp>() == nullptr)) {
      return place(std::move(node));
    }
    std::span<const ValueId>& known = results_of_equals(node);
    if (!known.empty()) return values_of(graph_, {known.begin(), known.end()});
    Values results = node.op.body().call_simplify(values_of(graph_, node.inputs));
    if (results.empty()) {
      results = place(std::move(node));
    } else {
      check_stand_ins(node, results);
    }
    known = kept<ValueId>(ids_in(graph_, results, "simplify"));
    return results;
  }

  /// What the node's equals became, which is empty at first. Equal nodes have the same latest input, so the first few
  /// readers of each are looked for beside it, which is far quicker than one large table.
  std::span<const ValueId>& results_of_equals(const Node& node) {
    const std::string_view key = identity(node);
    int32_t latest = 0;
    for (const ValueId input : node.inputs) latest = std::max(latest, input.node);
    Reader** link = &readers_[{latest}];
    for (int place = 0; place < 4; ++place, link = &(*link)->next) {
      if (*link == nullptr) *link = std::pmr::polymorphic_allocator<>(&memory_).new_object<Reader>(Reader{key});
      if ((*link)->key == key) return (*link)->results;
    }
    return known_[key];
  }

  std::string_view identity(const Node& node) {
    key_.clear();
    append_identity(node.op, key_);
    append_bytes(node.inputs.size(), key_);
    for (const ValueId input : node.inputs) append_bytes(input, key_);
    if (node.origin.pin) key_ += *node.origin.pin;
    return {kept<char>(key_).data(), key_.size()};
  }

  template <class T>
  std::span<const T> kept(std::span<const T> items) {
    T* copy = std::pmr::polymorphic_allocator<T>(&memory_).allocate(items.size());
    return {copy, std::uninitialized_copy(items.begin(), items.end(), copy)};
  }

  Placer placer_for(const Node& node) const { return {table_, options_, data_, node, node.op.name()}; }

  /// A node that nothing can run is kept too: it is an error only if the plan needs it.
  Values place(Node node) {
    if (!is_source(node) && !has_best_kernel(node)) {
      if (Values results = expand(node); !results.empty()) return results;
    }
    return append_node(graph_, std::move(node));
  }

  bool has_best_kernel(const Node& node) const {
    const Placer placer = placer_for(node);
    if (placer.own() != nullptr) return true;
    if (placer.fallback() == nullptr) return false;
    return (placer.backend().fallback_is_free && !options_.strict) || !expands_without_fallback(node);
  }

  Values expand(const Node& node) {
    if (depth_ == max_decomposition_depth) fail_at(node.origin, "its decomposition never ends");
    ++depth_;
    Values results = placer_for(node).backend().expand(graph_, node);
    --depth_;
    if (!results.empty()) check_stand_ins(node, results);
    return results;
  }

  /// Tries the decomposition in a graph of its own.
  bool expands_without_fallback(const Node& node) const {
    const Graph trial;
    Specializer specializer(trial, table_, options_, depth_);
    const InheritScope scope(trial, node.origin);
    Node copy = node;
    for (ValueId& input : copy.inputs) {
      if (input.present()) input = Access::id(trial.input("", data_.type(input).dtype, data_.type(input).shape));
    }
    const Values results = specializer.expand(copy);
    const std::deque<Node>& nodes = specializer.data_.nodes;
    for (const int32_t n : needed_nodes(specializer.data_, ids_in(trial, results, "place"), Follow::data_inputs)) {
      if (!is_source(nodes[n]) && specializer.placer_for(nodes[n]).own() == nullptr) return false;
    }
    return !results.empty();
  }

  Graph graph_;
  GraphData& data_;
  const KernelTable& table_;
  const PlanOptions& options_;
  int depth_;  // It goes on counting in a trial's graph.
  NodeScope scope_;
  std::string key_;
  // Freeing an entry for each node would leave the heap in crumbs, and slow every later pass.
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<std::string_view, std::span<const ValueId>> known_{&memory_};
  ValueMap<Reader*> readers_;
};

}  // namespace

Computation specialize(const Computation& source, const SizeBindings& bindings, const KernelTable& table,
                       const PlanOptions& options) {
  const GraphData& data = Access::data(source.graph);
  Computation result;
  Specializer specializer(result.graph, table, options);
  GraphCopier copier(source.graph, result.graph, [&](const Op& op) { return with_sizes(op, bindings); });

  result.inputs = ids_in(result.graph, copier.copy(source.inputs), "compile");
  const std::vector<int32_t> needed = needed_nodes(data, source.roots(), Follow::all_inputs);
  const ValueMap<Pin> pins = pins_of(source, needed);
  const Liveness watched(data, options.trap_non_finite ? source.roots() : std::vector<ValueId>{});
  Origin& origin = Access::data(result.graph).ambient;
  for (const int32_t n : needed) {
    if (!copier.has_copied(n)) {
      origin = data.nodes[n].origin;
      origin.pin = pins.get({n});
      copier.copy_node(n);
    }
    for (int32_t k = 0; k < std::ssize(data.nodes[n].outputs); ++k) {
      if (watched.is_read({n, k})) add_finite_check(data.nodes[n], copier[{n, k}], result.checks);
    }
  }

  for (const ValueId output : source.outputs) result.outputs.push_back(Access::id(copier[output]));
  for (const Computation::Write& write : source.writes) {
    check_assignable(write.target, copier[write.value].type(), write.where);
    result.writes.push_back({write.target, Access::id(copier[write.value]), write.where});
  }
  return result;
}

}  // namespace weft::detail
