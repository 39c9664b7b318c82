#pragma once

#include <span>
#include <vector>

#include "weft/core/runtime/plan_summary.h"
#include "weft/core/runtime/profile.h"
#include "weft/core/runtime/schedule.h"

namespace weft::detail {

/// A computation made ready for inputs of fixed sizes, and its interpreter.
class Plan {
 public:
  Plan(const Computation& computation, const std::vector<TensorType>& inputs, const KernelTable& table,
       const PlanOptions& options);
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
  struct Instruction {
    Launch launch;
    KernelCall call;
    const Step* step;
  };

  /// An argument that lies in a tensor of the caller's.
  struct Patch {
    void** argument;
    int64_t tensor;
    int64_t offset;
  };

  void prepare(int threads);
  void** bind_arguments(const Step& step, void** arguments);
  void bind_argument(SlotId id, void** argument);

  std::vector<Array> inputs_;
  Schedule schedule_;
  ArenaSize arena_size_;
  std::shared_ptr<std::byte> arena_, scratch_;
  std::vector<void*> arguments_;
  std::vector<Patch> input_patches_, output_patches_;
  std::vector<Instruction> instructions_;
};

}  // namespace weft::detail
