#include <set>

#include "weft/core/plan/finite_check.h"
#include "weft/core/plan/liveness.h"
#include "weft/core/plan/placer.h"
#include "weft/core/plan/schedule.h"
#include "weft/core/plan/specialize.h"
#include "weft/core/plan/subgraph_op.h"
#include "weft/core/tensor/strides.h"

namespace weft::detail {
namespace {

/// The device that all steps run on, if there is one.
Device* only_device(const std::vector<Schedule>& bodies) {
  std::set<Device*> places;
  for (const Schedule& body : bodies) {
    for (const Step& step : body.steps) places.insert(body.device_of(step));
  }
  return places.size() == 1 ? *places.begin() : nullptr;
}

class Lowering {
 public:
  Lowering(const Computation& computation, const KernelTable& table, const PlanOptions& options)
      : computation_(computation),
        graph_(Access::data(computation.graph)),
        options_(options),
        schedule_{&table, {}, options.optimizations.machine_code} {
    const BackendDef& backend = table.backend(options.backend);
    schedule_.host = backend.fallback.empty() ? backend.kernels_of : backend.fallback;
  }

  Schedule run() && {
    const Liveness live(graph_, computation_.roots());
    // Some nodes have several outputs, and later passes add a few slots.
    schedule_.slots.reserve(graph_.nodes.size() * 3 / 2);
    schedule_.steps.reserve(graph_.nodes.size());
    add_slots(live);
    for (int64_t i = 0; i < std::ssize(computation_.inputs); ++i) {
      add_source(slot(computation_.inputs[i]), {.kind = Buffer::Kind::input, .position = i});
    }
    for (int32_t n = 0; n < std::ssize(graph_.nodes); ++n) {
      if (live.is_needed(n)) add_node(n);
    }
    for (const ValueId output : computation_.outputs) schedule_.results.push_back(slot(output));
    for (const Computation::Write& write : computation_.writes) {
      schedule_.writes.push_back({buffer_of(write.target), slot(write.value)});
    }
    return std::move(schedule_);
  }

 private:
  SlotId slot(ValueId id) const { return id.present() ? first_slot_[id.node] + id.output : none; }

  void add_slots(const Liveness& live) {
    for (int32_t n = 0; n < std::ssize(graph_.nodes); ++n) {
      const Node& node = graph_.nodes[n];
      first_slot_.push_back(static_cast<SlotId>(schedule_.slots.size()));
      for (int32_t k = 0; k < std::ssize(node.outputs); ++k) {
        schedule_.add_slot({{node.outputs[k].dtype, sizes_of(node.outputs[k].shape), {}, live.is_read({n, k})}});
      }
      shape_is_read_.resize(schedule_.slots.size());
      for (const ValueId input : node.inputs) {
        if (input.present() && live.is_needed(n)) shape_is_read_[slot(input)] = true;
      }
    }
  }

  void add_source(SlotId id, Buffer buffer) {
    Slot& source = schedule_.slots[id];
    source.array.strides = row_major_strides(source.array.sizes);
    source.constant = buffer.kind == Buffer::Kind::constant;
    source.buffer = static_cast<BufferId>(schedule_.buffers.size());
    buffer.bytes = source.array.count() * size_of(source.array.dtype);
    schedule_.buffers.push_back(std::move(buffer));
  }

  BufferId buffer_of(const Parameter& parameter) {
    const auto read = graph_.reads.find(&Access::state(parameter));
    const SlotId id = read != graph_.reads.end()
                          ? slot(read->second)
                          : schedule_.add_slot({{parameter.type().dtype, sizes_of(parameter.type().shape)}});
    if (schedule_.slots[id].buffer == none) add_source(id, {.kind = Buffer::Kind::parameter, .parameter = parameter});
    return schedule_.slots[id].buffer;
  }

  void add_node(int32_t index) {
    const Node& node = graph_.nodes[index];
    if (!is_source(node)) {
      add_step(node, first_slot_[index]);
    } else if (const auto* read = node.op.get_if<ReadOp>()) {
      buffer_of(read->parameter);
    } else if (const auto* constant = node.op.get_if<ConstantOp>()) {
      add_source(first_slot_[index],
                 {.kind = Buffer::Kind::constant, .constant = std::make_shared<const Tensor>(constant->value)});
    }
  }

  void add_step(const Node& node, SlotId first_output) {
    Step step{node.op, nullptr, {}, {}, node.origin};
    step.inputs.reserve(node.inputs.size());
    for (const ValueId input : node.inputs) step.inputs.push_back(slot(input));
    for (SlotId k = 0; k < std::ssize(node.outputs); ++k) step.outputs.push_back(first_output + k);
    if (const auto* holder = as_subgraph_op(node.op)) {
      lower_subgraphs(*holder, step);
    } else {
      step.entry = kernel_for(node, first_output);
    }

    bool folds = options_.optimizations.fold_constants;
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.reads(i)) folds = folds && schedule_.slots[step.inputs[i]].constant;
    }
    const bool shares_memory = step.traits().view != nullptr && options_.optimizations.elide_views;
    for (const SlotId output : step.outputs) {
      const Array& array = schedule_.slots[output].array;
      folds = folds && (shares_memory || array.count() * size_of(array.dtype) <= max_folded_bytes);
    }
    if (folds) step.when = Step::When::at_planning;
    for (const SlotId output : step.outputs) schedule_.slots[output].constant = folds;
    schedule_.steps.push_back(std::move(step));
  }

  /// The step loses the inputs and outputs that nothing needs.
  void lower_subgraphs(const SubgraphOp& op, Step& step) {
    std::vector<bool> outputs;
    for (SlotId& output : step.outputs) {
      outputs.push_back(schedule_.slots[output].array.present);
      if (!outputs.back()) output = schedule_.add_slot({{schedule_.slots[output].array.dtype, {0}}});
    }
    const std::vector<bool> inputs = op.inputs_read(outputs);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i]) step.inputs[i] = none;
    }
    const auto subgraphs = std::make_shared<Subgraphs>(Subgraphs{{}, {}, op.decides()});
    for (const Function& body : op.bodies(outputs)) {
      const Computation computation{body.graph, body.inputs, body.outputs, {}, {}};
      subgraphs->bodies.push_back(
          lower(specialize(computation, {}, *schedule_.table, options_), *schedule_.table, options_));
    }
    Device* home = only_device(subgraphs->bodies);
    for (Schedule& body : subgraphs->bodies) {
      body.home = home;
      for (Buffer& buffer : body.buffers) {
        if (buffer.kind == Buffer::Kind::input) buffer.device = home;
      }
      for (const std::string& name : body.fallbacks) schedule_.add_fallback(name);
      for (const Step& inner : body.steps) subgraphs->decides |= inner.subgraphs && inner.subgraphs->decides;
    }
    if (const std::string name = op.fallback(); !name.empty()) schedule_.add_fallback(name);
    const KernelKey key{step.op.name(), home != nullptr ? home->backend() : schedule_.host, Layout::row_major,
                        schedule_.slots[step.outputs[0]].array.dtype};
    subgraphs->entry = {key, std::make_shared<const KernelDef>(KernelDef{.traits = {.on_device = home != nullptr}})};
    step.entry = &subgraphs->entry;
    step.subgraphs = subgraphs;
  }

  const KernelEntry* kernel_for(const Node& node, SlotId first_output) {
    if (const KernelEntry* check = options_.trap_non_finite ? finite_check_kernel(node) : nullptr) return check;
    std::string_view name = node.op.signature().traits.kernel_with_intermediate;
    if (name.empty() || !(shape_is_read_[first_output + 1] || schedule_.slots[first_output + 1].array.present)) {
      name = node.op.name();
    }
    const Placer placer(*schedule_.table, options_, graph_, node, name);
    if (const KernelEntry* own = placer.own()) return own;
    const KernelEntry* fallback = placer.fallback();
    if (fallback == nullptr) placer.fail_missing();
    if (fallback->kernel->traits.view != nullptr && placer.backend().fallback_is_free) return fallback;
    if (options_.strict) placer.fail_missing();
    schedule_.add_fallback(node.op.name());
    return fallback;
  }

  const Computation& computation_;
  const GraphData& graph_;
  const PlanOptions& options_;
  Schedule schedule_;
  std::vector<SlotId> first_slot_;
  std::vector<bool> shape_is_read_;
};

}  // namespace

Schedule lower(const Computation& computation, const KernelTable& table, const PlanOptions& options) {
  return Lowering(computation, table, options).run();
}

}  // namespace weft::detail
