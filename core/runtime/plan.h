#pragma once

#include <deque>
#include <span>
#include <vector>

#include "weft/core/graph/parameter_state.h"
#include "weft/core/plan/subgraph_op.h"
#include "weft/core/runtime/interpreter.h"
#include "weft/core/runtime/plan_summary.h"

namespace weft::detail {

/// A computation made ready for inputs of fixed sizes.
class Plan {
 public:
  Plan(const Computation& computation, const std::vector<TensorType>& inputs, const KernelTable& table,
       const PlanOptions& options);
  /// From a lowered schedule. If its home is a device, it adds to that device's `queue`.
  Plan(Schedule schedule, const PlanOptions& options, Queue* queue);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  /// Whether the tensors have the types that the plan was made for.
  bool accepts(std::span<const Tensor> inputs) const;
  size_t output_count() const { return schedule_.results.size(); }
  const Array& output(size_t position) const { return schedule_.slots[schedule_.results[position]].array; }
  const std::vector<std::string>& fallbacks() const { return schedule_.fallbacks; }

  /// The tensors must have the right types. Each instruction is timed if there is a `profile` to add to.
  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs, Profile* profile = nullptr);
  PlanSummary summary() const;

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

  Place& place_of(const Device* device);
  void add_place(Device* device, const PlanOptions& options, Queue* shared_queue);
  Launch prepare(const Step& step, const PlanOptions& options);
  Launch prepare_subgraphs(const Step& step, KernelSetup& setup, const PlanOptions& options);
  void prepare_all(const PlanOptions& options);
  Instruction bind(const Step& step, const Launch& launch, void** arguments);
  void bind_argument(SlotId id, void** argument, std::vector<ParameterUse>& parameters);

  std::vector<Array> inputs_;
  Schedule schedule_;
  std::vector<Place> places_;  // The host is first.
  std::map<const Step*, Bodies> bodies_;
  std::deque<Launch> launches_;
  std::vector<void*> arguments_;
  std::vector<Patch> input_patches_, output_patches_;
  std::vector<ParameterUse> read_parameters_, written_parameters_;
  Interpreter interpreter_;
};

}  // namespace weft::detail
