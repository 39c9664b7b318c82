#pragma once

#include <memory>
#include <vector>

#include "weft/core/plan/subgraph_op.h"

namespace weft::detail {

/// An op that runs a function many times.
///
/// The node's inputs stand for the body's. The first are `carried`: they start the loop, and each step takes what the
/// one before gave as its first outputs. The next are `sliced` along their first axis, and the rest stay as they are.
/// The node's outputs are the last carried values, and then, stacked, the body's other outputs and its carried inputs.
struct Loop : SubgraphOp {
  std::shared_ptr<const Function> body;
  Dim length;
  int64_t carried = 0, sliced = 0;
  bool reverse = false;  ///< It goes through the slices, and fills the stacks, from the end.
  int64_t counter = -1;  ///< The input of the body, if any, that holds the number of the step for error messages.

  // A loop may take fewer steps than its length. It then reads and writes only so many places from the start of each
  // stack, and the rest is never touched.

  /// A carried 0-D bool, if any: the loop ends when it is false. The counter is then carried too, from 0.
  int64_t condition = -1;
  /// The error if the condition still holds at the end. If it is empty, the loop stops there.
  std::string problem;
  /// An int64 input that stays as it is, if any, and holds the number of steps to take.
  int64_t steps = -1;

  std::string maps;  ///< The op, if any, that it runs for each member of a `vmap`.

  void fields(Fields& f);
  std::vector<TensorType> infer(const InputTypes& inputs) const;

  bool is_sliced(int64_t input) const { return input >= carried && input < carried + sliced; }
  /// The value in the body behind each output of the node.
  std::vector<ValueId> results() const;
  std::vector<bool> inputs_read(std::vector<bool> outputs) const override;
  std::vector<Function> bodies(const std::vector<bool>& outputs) const override;
  std::optional<LoopForm> loop_form(const std::vector<bool>& outputs) const override;
  bool decides() const override { return condition >= 0 || steps >= 0; }
  std::string fallback() const override { return maps.empty() ? "" : "vmap:" + maps; }
  Launch prepare(KernelSetup& setup, BodyPlans& plans, const Origin& origin) const override;
};

}  // namespace weft::detail
