#pragma once

// Tiny tensors as numbers in registers. A stretch of steps on them, with its loops and branches, becomes one function.
// Under a `vmap`, it becomes one nest whose loop is over the members.

#include <vector>

#include "weft/backends/scalars/code.h"
#include "weft/core/plan/schedule.h"

namespace weft::detail::scalars {

/// The op of such a step. It speculates: where one of its guards fails, so does the plan.
struct Scalars {
  static constexpr auto signature = "scalars(inputs...) -> outputs...";
  std::vector<Statement> statements;
  std::vector<Memory> arrays;
  int64_t members = 1;

  void fields(Fields& f) { f("members", members); }
  std::vector<TensorType> infer(const InputTypes& /*inputs*/) const { fail("it exists only in plans"); }
};

/// Replaces the stretches where that is faster. The schedule has no layouts yet, and all of it runs on the host.
void compile_tiny_steps(Schedule& schedule);

/// The kernel of code without members.
Launch prepare_function(KernelSetup& setup);

void register_kernels(KernelTable& kernels);

}  // namespace weft::detail::scalars
