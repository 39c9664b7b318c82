#include "weft/core/runtime/plan.h"

#include <chrono>

#include "weft/core/graph/parameter_state.h"
#include "weft/core/runtime/specialize.h"
#include "weft/core/tensor/storage.h"

namespace weft::detail {
namespace {

void run_rewrites(Schedule& schedule, const PlanOptions& options) {
  for (const auto& [name, backend] : schedule.table->backends) {
    const auto on_backend = [&name = name](const Step& step) { return step.entry->key.backend == name; };
    if (backend.rewrite != nullptr && std::ranges::any_of(schedule.steps, on_backend))
      backend.rewrite(schedule, options);
  }
}

/// Gives an Error from `action` the op and the line that the step stands for.
template <class Action>
auto blaming(const Step& step, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    fail_at(step.origin, error.what());
  }
}

double microseconds_now() {
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Constants and the caller's inputs pass through the same untyped arguments as outputs do. No kernel writes them.
std::byte* address_of(const Tensor& tensor) { return const_cast<std::byte*>(tensor.bytes().data()); }

}  // namespace

Plan::Plan(const Computation& computation, const std::vector<TensorType>& inputs, const KernelTable& table,
           const PlanOptions& options)
    : schedule_(lower(specialize(computation, computation.bind_sizes(inputs), table, options), table, options)) {
  for (const TensorType& input : inputs) inputs_.push_back({input.dtype, sizes_of(input.shape)});
  run_rewrites(schedule_, options);
  assign_layouts(schedule_, options.optimizations);
  place_results(schedule_, options.optimizations);
  arena_size_ = plan_memory(schedule_, options.optimizations);
  arena_ = allocate_host(arena_size_.bytes);
  prepare(options.threads);
}

void Plan::prepare(int threads) {
  std::vector<std::pair<const Step*, Launch>> prepared;
  int64_t scratch_bytes = 0;
  size_t argument_count = 0;
  for (const Step& step : schedule_.steps) {
    if (step.when == Step::When::never) continue;
    KernelSetup setup{step.op, {}, {}, threads};
    for (const SlotId input : step.inputs) {
      setup.inputs.push_back(input != none ? schedule_.slots[input].array : Array{});
      setup.inputs.back().present = input != none;
    }
    for (const SlotId output : step.outputs) setup.outputs.push_back(schedule_.slots[output].array);
    prepared.emplace_back(&step, blaming(step, [&] { return step.entry->kernel->prepare(setup); }));
    scratch_bytes = std::max(scratch_bytes, setup.scratch_bytes);
    argument_count += step.inputs.size() + step.outputs.size();
  }

  scratch_ = allocate_host(scratch_bytes);
  arguments_.resize(argument_count);
  void** arguments = arguments_.data();
  for (auto& [step, launch] : prepared) {
    Instruction instruction{std::move(launch), {arguments, arguments + step->inputs.size(), scratch_.get()}, step};
    arguments = bind_arguments(*step, arguments);
    if (step->when == Step::When::at_planning) {
      blaming(*step, [&] { instruction.launch(instruction.call); });
    } else {
      instructions_.push_back(std::move(instruction));
    }
  }
}

void** Plan::bind_arguments(const Step& step, void** arguments) {
  for (size_t i = 0; i < step.inputs.size(); ++i, ++arguments) {
    if (step.reads(i)) bind_argument(step.inputs[i], arguments);
  }
  for (const SlotId output : step.outputs) bind_argument(output, arguments++);
  return arguments;
}

void Plan::bind_argument(SlotId id, void** argument) {
  const Slot& slot = schedule_.slots[id];
  const Buffer& buffer = schedule_.buffers[slot.buffer];
  const int64_t offset = slot.offset * size_of(slot.array.dtype);
  switch (buffer.kind) {
    case Buffer::Kind::arena:
      *argument = arena_.get() + buffer.position + offset;
      break;
    case Buffer::Kind::constant:
      *argument = address_of(*buffer.constant) + offset;
      break;
    case Buffer::Kind::parameter:
      *argument = address_of(Access::state(buffer.parameter).host) + offset;
      break;
    case Buffer::Kind::input:
      input_patches_.push_back({argument, buffer.position, offset});
      break;
    case Buffer::Kind::output:
      output_patches_.push_back({argument, buffer.position, offset});
      break;
  }
}

bool Plan::accepts(std::span<const Tensor> inputs) const {
  return std::ranges::equal(inputs, inputs_, [](const Tensor& tensor, const Array& expected) {
    return tensor.dtype() == expected.dtype && tensor.sizes() == expected.sizes;
  });
}

void Plan::run(std::span<const Tensor> inputs, std::span<Tensor> outputs, Profile* profile) {
  for (const Patch& patch : input_patches_) *patch.argument = address_of(inputs[patch.tensor]) + patch.offset;
  for (const Patch& patch : output_patches_) *patch.argument = address_of(outputs[patch.tensor]) + patch.offset;
  for (const Instruction& instruction : instructions_) {
    const Step& step = *instruction.step;
    const double start = profile != nullptr ? microseconds_now() : 0;
    blaming(step, [&] { instruction.launch(instruction.call); });
    if (profile == nullptr) continue;
    const double duration = microseconds_now() - start;
    profile->events.push_back(
        {step.entry->key, op_label(step.origin), step.origin.scope ? *step.origin.scope : "", start, duration});
  }
}

}  // namespace weft::detail
