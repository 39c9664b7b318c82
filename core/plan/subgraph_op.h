// Ops that run subgraphs, such as loops and branches. They have no kernel in any registry: the planner plans their
// bodies for the backend at hand, and the op says when to run which.
#pragma once

#include <optional>
#include <span>

#include "weft/core/graph/function.h"
#include "weft/core/kernel/kernel.h"

namespace weft::detail {

/// The plans of one step's bodies. They and the step have their memory in one place: on the host, or on a device if
/// all of their kernels run there.
class BodyPlans {
 public:
  virtual ~BodyPlans() = default;

  /// No output may share memory with an input. On a device, the work is only queued.
  virtual void run(size_t body, std::span<const std::byte* const> inputs, std::span<std::byte* const> outputs,
                   Profile* profile) = 0;

  /// Waits for a number that the step has been given or a body has made.
  template <class T>
  T fetch(const std::byte* address) {
    T number{};
    read(reinterpret_cast<std::byte*>(&number), address, sizeof(T));
    return number;
  }

 private:
  virtual void read(std::byte* host, const std::byte* address, int64_t bytes) = 0;
};

/// How a loop runs its first body, for those who would compile it. The numbers are positions among its inputs, or -1.
struct LoopForm {
  int64_t length, carried, sliced;
  bool reverse;
  int64_t condition, steps;
  bool must_end;                 ///< It is an error if the condition still holds after `length` steps.
  std::vector<int64_t> results;  ///< The output behind each of the body's.
};

/// The base of such an op's struct. Each list of bools tells which of the node's outputs are read.
struct SubgraphOp {
  // The bodies' ops round and are checked for NaN on their own.
  static constexpr OpTraits traits{.exact = true};

  virtual ~SubgraphOp() = default;

  /// Which inputs it takes to compute these outputs.
  virtual std::vector<bool> inputs_read(std::vector<bool> outputs) const = 0;

  /// The functions to plan.
  virtual std::vector<Function> bodies(const std::vector<bool>& outputs) const = 0;

  /// Whether its kernel fetches numbers, so that a device cannot record its work once and replay that.
  virtual bool decides() const = 0;

  /// Without one, its first input chooses between two bodies, which take the other inputs.
  virtual std::optional<LoopForm> loop_form(const std::vector<bool>& /*outputs*/) const { return std::nullopt; }
  /// What the plan should list among its fallbacks for it, if anything.
  virtual std::string fallback() const { return {}; }

  /// Its kernel. What is not read is absent from `setup`. The kernel gives its own errors their blame.
  virtual Launch prepare(KernelSetup& setup, BodyPlans& plans, const Origin& origin) const = 0;
};

/// The op as a SubgraphOp, or null. The trait spares most ops the slower question.
inline const SubgraphOp* as_subgraph_op(const Op& op) {
  return op.signature().traits.exact ? op.get_if<SubgraphOp>() : nullptr;
}

}  // namespace weft::detail
