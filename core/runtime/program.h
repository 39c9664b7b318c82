#pragma once

#include <memory>
#include <span>
#include <vector>

#include "weft/core/graph/updates.h"
#include "weft/core/kernel/registry.h"
#include "weft/core/runtime/plan_summary.h"
#include "weft/core/runtime/profile.h"

namespace weft {
namespace detail {
struct PlanOptions;
}

/// A part of a graph, ready to run; `compile` makes one. It plans once for each set of input sizes, and keeps its most
/// recent plans. A run that throws changes no parameter. A call throws while another thread is in one.
class Program {
 public:
  /// Not public API: call `compile`.
  Program(const Values& inputs, const Values& outputs, const Updates& updates, const KernelRegistry& kernels,
          const detail::PlanOptions& options);
  Program(Program&&) noexcept;
  Program& operator=(Program&&) noexcept;
  ~Program();

  /// Runs on one tensor for each input. The results are new tensors, which no later run changes.
  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs);
  template <std::same_as<Tensor>... Tensors>
  std::vector<Tensor> operator()(const Tensors&... inputs) {
    return (*this)(std::vector<Tensor>{inputs...});
  }

  /// Runs and fills the caller's tensors, which must have the results' types and share no memory with each other or
  /// with the inputs. Once there is a plan for these sizes, it allocates nothing.
  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs);

  /// What a run on these inputs would do. Only their types matter.
  PlanSummary plan(const std::vector<Tensor>& inputs);
  /// Runs several times, with the updates, and times each instruction.
  Profile profile(const std::vector<Tensor>& inputs, int64_t runs = 10);

 private:
  struct State;

  class Turn;

  std::unique_ptr<State> state_;
};

}  // namespace weft
