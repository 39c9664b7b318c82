#pragma once

#include <span>
#include <vector>

#include "weft/core/graph/parameter_state.h"
#include "weft/core/kernel/journal.h"
#include "weft/core/plan/subgraph_op.h"
#include "weft/core/runtime/interpreter.h"
#include "weft/core/runtime/plan_summary.h"
#include "weft/core/runtime/shared_memory.h"

namespace weft::detail {

/// A computation made ready for inputs of fixed sizes.
class Plan {
 public:
  /// What a plan gets from its Program, or from the plan whose subgraph it runs.
  struct Context {
    SharedMemory& memory;
    int depth = 0;           ///< Among subgraphs.
    Queue* queue = nullptr;  ///< To add to, if its home is a device.
  };

  Plan(const Computation& computation, const std::vector<TensorType>& inputs, const KernelTable& table,
       const PlanOptions& options, const Context& context);
  /// From a lowered schedule.
  Plan(Schedule schedule, const PlanOptions& options, const Context& context);
  /// A plan for another thread's Program. It shares the constants, and the kernels that keep no state.
  Plan(const Plan& other, const Context& context);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  /// Whether the tensors have the types that the plan was made for.
  bool accepts(std::span<const Tensor> inputs) const;
  const std::vector<Array>& inputs() const { return inputs_; }
  size_t output_count() const { return schedule_->results.size(); }
  const Array& output(size_t position) const { return schedule_->slots[schedule_->results[position]].array; }
  const std::vector<std::string>& fallbacks() const { return schedule_->fallbacks; }

  /// `input(i)` and `output(k)` give the addresses of arrays of the right types. Each instruction is timed if there is
  /// a `profile` to add to.
  template <class Input, class Output>
  void run(const Input& input, const Output& output, Profile* profile = nullptr) {
    patch(input, output);
    for (const auto& [state, replica] : read_parameters_) state->refresh(*replica);
    journal_.clear();
    try {
      interpreter_.run(profile);
    } catch (...) {
      journal_.restore();
      throw;
    }
    for (const auto& [state, replica] : written_parameters_) state->mark_written(*replica);
  }
  PlanSummary summary() const;
  /// Roughly the memory that it shares with no other plan.
  int64_t own_bytes() const { return own_bytes_; }
  /// Of the parameters that it reads.
  int64_t parameter_bytes() const;

 private:
  /// What the plan has on the host, or on one device.
  struct Place {
    Device* device;
    ArenaSize arena_size{};
    int64_t scratch_bytes = 0;
    std::shared_ptr<std::byte> arena{}, scratch{};
    std::unique_ptr<Queue> own_queue{};
    Queue* queue = nullptr;
  };

  /// An argument that lies in a tensor of the caller's.
  struct Patch {
    void** argument;
    int64_t tensor;
    int64_t offset;
  };

  /// The plans of a step's subgraphs, which have no parameters.
  struct Bodies final : BodyPlans {
    void run(size_t body, std::span<const std::byte* const> inputs, std::span<std::byte* const> outputs,
             Profile* profile) override;
    void read(std::byte* host, const std::byte* address, int64_t bytes) override;

    Device* device = nullptr;
    Queue* queue = nullptr;
    std::vector<std::unique_ptr<Plan>> plans;
    int64_t scratch_bytes = 0;  ///< In which the step passes values from one run to the next.
  };

  using ParameterUse = std::pair<ParameterState*, ParameterState::Replica*>;

  // The caller's inputs pass through the same untyped arguments as outputs do. No kernel writes them.
  template <class Input, class Output>
  void patch(const Input& input, const Output& output) {
    for (const Patch& at : input_patches_) *at.argument = const_cast<std::byte*>(input(at.tensor)) + at.offset;
    for (const Patch& at : output_patches_) *at.argument = output(at.tensor) + at.offset;
  }

  Place& place_of(const Device* device);
  void add_place(Device* device, ArenaSize arena);
  /// `model` is the plan that this one copies, or null.
  Launch prepare(const Step& step, const Plan* model);
  Launch prepare_subgraphs(const Step& step, KernelSetup& setup, const Plan* model);
  void prepare_all(const Plan* model);
  Instruction bind(const Step& step, const Launch& launch, void** arguments);
  void bind_argument(SlotId id, void** argument, std::vector<ParameterUse>& parameters);

  Context context_;
  std::vector<Array> inputs_;
  PlanOptions options_;
  std::shared_ptr<const Schedule> schedule_;
  std::vector<Place> places_;  // The host is first.
  std::map<const Step*, Bodies> bodies_;
  std::vector<std::shared_ptr<const Launch>> launches_;  // By step.
  std::vector<void*> arguments_;
  std::vector<Patch> input_patches_, output_patches_;
  std::vector<ParameterUse> read_parameters_, written_parameters_;
  Interpreter interpreter_;
  Journal journal_;
  int64_t own_bytes_ = 0;
};

}  // namespace weft::detail
