#include "weft/core/runtime/plan.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "weft/core/graph/op/attributes.h"
#include "weft/core/plan/specialize.h"
#include "weft/core/plan/verify.h"
#include "weft/core/tensor/storage.h"

namespace weft::detail {
namespace {

void run_rewrites(Schedule& schedule, const PlanOptions& options, decltype(&BackendDef::rewrite) rewrite) {
  for (const auto& [name, backend] : schedule.table->backends) {
    const auto on_backend = [&name = name](const Step& step) { return step.entry->key.backend == name; };
    if (backend.*rewrite && std::ranges::any_of(schedule.steps, on_backend)) (backend.*rewrite)(schedule, options);
  }
}

// Constants pass through the same untyped arguments as outputs do. No kernel writes them.
std::byte* address_of(const Tensor& tensor) { return const_cast<std::byte*>(tensor.bytes().data()); }

/// All that a step's kernel is prepared for, as bytes.
std::string identity(const Schedule& schedule, const Step& step) {
  std::string key;
  key.reserve(80 * (step.inputs.size() + step.outputs.size()));
  append_bytes(step.entry, key);
  append_bytes(&step.op.body(), key);
  append_bytes(step.inputs.size(), key);
  for (const auto* slots : {&step.inputs, &step.outputs}) {
    for (const SlotId slot : *slots) {
      append_bytes(slot != none, key);
      if (slot == none) continue;
      const Array& array = schedule.slots[slot].array;
      append_bytes(array.dtype, key);
      append_bytes(array.present, key);
      append_sizes(array.sizes, key);
      append_sizes(array.strides, key);
    }
  }
  return key;
}

}  // namespace

Plan::Plan(const Computation& computation, const std::vector<TensorType>& inputs, const KernelTable& table,
           const PlanOptions& options, const Context& context)
    : Plan(lower(specialize(computation, computation.bind_sizes(inputs), table, options), table, options), options,
           context) {
  for (const TensorType& input : inputs) inputs_.push_back({input.dtype, sizes_of(input.shape)});
}

Plan::Plan(Schedule schedule, const PlanOptions& options, const Context& context)
    : context_(context), options_(options) {
  const auto passed = [&](std::string_view pass) {
    if (verifies_plans()) verify(schedule, pass);
  };
  passed("lower");
  run_rewrites(schedule, options, &BackendDef::rewrite);
  passed("rewrite");
  assign_layouts(schedule, options.optimizations);
  passed("lay out");
  run_rewrites(schedule, options, &BackendDef::rewrite_laid_out);
  passed("rewrite again");
  overlap_host_and_devices(schedule);
  passed("overlap");
  place_results(schedule, options.optimizations);
  passed("place results");
  std::vector<Device*> devices = schedule.devices();
  devices.insert(devices.begin(), nullptr);
  for (Device* device : devices) {
    add_place(device, plan_memory(schedule, options.optimizations, device));
    if (verifies_plans()) verify_arena(schedule, device);
  }
  schedule_ = std::make_shared<const Schedule>(std::move(schedule));
  prepare_all(nullptr);
}

Plan::Plan(const Plan& other, const Context& context)
    : context_(context), inputs_(other.inputs_), options_(other.options_), schedule_(other.schedule_) {
  for (const Place& place : other.places_) {
    add_place(place.device, place.arena_size);
    places_.back().scratch_bytes = place.scratch_bytes;
  }
  prepare_all(&other);
}

Plan::Place& Plan::place_of(const Device* device) { return *std::ranges::find(places_, device, &Place::device); }

void Plan::add_place(Device* device, ArenaSize arena) {
  Place& place = places_.emplace_back(Place{device, arena});
  place.arena = context_.memory.at_least(device, 2 * context_.depth, arena.bytes);
  if (device == nullptr) return;
  if (context_.queue == nullptr) place.own_queue = device->new_queue(options_);
  place.queue = context_.queue != nullptr ? context_.queue : place.own_queue.get();
}

int64_t Plan::parameter_bytes() const {
  int64_t bytes = 0;
  for (const auto& [state, replica] : read_parameters_) bytes += state->bytes();
  return bytes;
}

Launch Plan::prepare(const Step& step, const Plan* model) {
  KernelSetup setup = schedule_->setup_of(step, options_.threads);
  Place& place = place_of(schedule_->device_of(step));
  const DeviceSetup on_device{place.queue, &step.origin, schedule_->writes_parameter(step)};
  if (place.device != nullptr) setup.device = &on_device;
  setup.journal = &journal_;
  Launch launch = step.subgraphs ? prepare_subgraphs(step, setup, model)
                                 : blaming(step, [&] { return step.entry->kernel->prepare(setup); });
  place.scratch_bytes = std::max(place.scratch_bytes, setup.scratch_bytes);
  return launch;
}

Launch Plan::prepare_subgraphs(const Step& step, KernelSetup& setup, const Plan* model) {
  Bodies& bodies = bodies_[&step];
  bodies.device = schedule_->device_of(step);
  bodies.queue = place_of(bodies.device).queue;
  const Context inside{context_.memory, context_.depth + 1, bodies.queue};
  for (size_t k = 0; k < step.subgraphs->bodies.size(); ++k) {
    bodies.plans.push_back(model != nullptr ? std::make_unique<Plan>(*model->bodies_.at(&step).plans[k], inside)
                                            : std::make_unique<Plan>(step.subgraphs->bodies[k], options_, inside));
    own_bytes_ += bodies.plans.back()->own_bytes_;
  }
  Launch launch = step.op.get<SubgraphOp>().prepare(setup, bodies, step.origin);
  bodies.scratch_bytes = setup.scratch_bytes;
  return launch;
}

void Plan::prepare_all(const Plan* model) {
  std::vector<std::pair<const Step*, const Launch*>> prepared;
  prepared.reserve(schedule_->steps.size());
  launches_.reserve(schedule_->steps.size());
  std::unordered_map<std::string, std::shared_ptr<const Launch>> shared;
  size_t argument_count = 0;
  for (const Step& step : schedule_->steps) {
    std::shared_ptr<const Launch>& launch = launches_.emplace_back();
    if (step.when == Step::When::never || (model != nullptr && step.when == Step::When::at_planning)) continue;
    const bool is_stateless = step.traits().cuts != nullptr || step.traits().is_stateless;
    if (is_stateless && model != nullptr) launch = model->launches_[launches_.size() - 1];
    // The equal steps of an unrolled loop share a kernel too.
    std::shared_ptr<const Launch>& known =
        is_stateless && model == nullptr ? shared[identity(*schedule_, step)] : launch;
    if (known == nullptr) known = std::make_shared<const Launch>(prepare(step, model));
    prepared.emplace_back(&step, (launch = known).get());
    argument_count += step.inputs.size() + step.outputs.size();
    for (const SlotId output : step.outputs) {
      if (step.when == Step::When::at_planning) own_bytes_ += schedule_->buffers[schedule_->slots[output].buffer].bytes;
    }
  }
  // As measured over the benchmark's plans, with their prepared kernels.
  constexpr int64_t bytes_per_slot = 1024;
  own_bytes_ += std::ssize(schedule_->slots) * bytes_per_slot;
  for (Place& place : places_) {
    place.scratch = context_.memory.at_least(place.device, 2 * context_.depth + 1, place.scratch_bytes);
    if (place.queue != nullptr) place.queue->build();
  }

  arguments_.resize(argument_count);
  void** arguments = arguments_.data();
  std::vector<Instruction> folded, repeated;
  repeated.reserve(prepared.size());
  for (const auto& [step, launch] : prepared) {
    (step->when == Step::When::at_planning ? folded : repeated).push_back(bind(*step, *launch, arguments));
    arguments += step->inputs.size() + step->outputs.size();
  }
  std::ranges::sort(read_parameters_);
  read_parameters_.erase(std::unique(read_parameters_.begin(), read_parameters_.end()), read_parameters_.end());
  Interpreter(*schedule_, folded).run();
  interpreter_ = Interpreter(*schedule_, repeated);
}

Instruction Plan::bind(const Step& step, const Launch& launch, void** arguments) {
  const Place& place = place_of(schedule_->device_of(step));
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    if (step.reads(i)) bind_argument(step.inputs[i], arguments + i, read_parameters_);
  }
  void** outputs = arguments + step.inputs.size();
  for (size_t k = 0; k < step.outputs.size(); ++k) bind_argument(step.outputs[k], outputs + k, written_parameters_);
  return {&launch, {arguments, outputs, place.scratch.get()}, &step, place.queue};
}

void Plan::bind_argument(SlotId id, void** argument, std::vector<ParameterUse>& parameters) {
  const Slot& slot = schedule_->slots[id];
  const Buffer& buffer = schedule_->buffers[slot.buffer];
  const int64_t offset = slot.offset * size_of(slot.array.dtype);
  switch (buffer.kind) {
    case Buffer::Kind::arena:
      *argument = place_of(buffer.device).arena.get() + buffer.position + offset;
      break;
    case Buffer::Kind::constant:
      *argument = (buffer.device != nullptr ? buffer.device_constant.get() : address_of(*buffer.constant)) + offset;
      break;
    case Buffer::Kind::parameter: {
      ParameterState& state = Access::state(buffer.parameter);
      *argument = parameters.emplace_back(&state, &state.replica_on(buffer.device)).second->memory.get() + offset;
      break;
    }
    case Buffer::Kind::input:
      input_patches_.push_back({argument, buffer.position, offset});
      break;
    case Buffer::Kind::output:
      output_patches_.push_back({argument, buffer.position, offset});
      break;
    case Buffer::Kind::inner:
      break;
  }
}

bool Plan::accepts(std::span<const Tensor> inputs) const {
  return std::ranges::equal(inputs, inputs_, [](const Tensor& tensor, const Array& expected) {
    return tensor.dtype() == expected.dtype && tensor.sizes() == expected.sizes;
  });
}

void Plan::Bodies::run(size_t body, std::span<const std::byte* const> inputs, std::span<std::byte* const> outputs,
                       Profile* profile) {
  Plan& plan = *plans[body];
  plan.patch([&](size_t i) { return inputs[i]; }, [&](size_t k) { return outputs[k]; });
  device != nullptr&& profile == nullptr ? plan.interpreter_.enqueue() : plan.interpreter_.run(profile);
}

void Plan::Bodies::read(std::byte* host, const std::byte* address, int64_t bytes) {
  if (device == nullptr) {
    std::memcpy(host, address, bytes);
  } else {
    queue->wait();
    device->read(host, address, bytes);
  }
}

}  // namespace weft::detail
