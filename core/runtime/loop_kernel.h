// A loop's kernel is a plan of its body, which it runs once for each step.
#pragma once

#include <memory>

#include "weft/core/plan/schedule.h"

namespace weft::detail {

class Plan;

struct LoopKernel {
  KernelEntry entry;
  std::weak_ptr<const Plan> plan;  ///< The prepared kernel owns it.
  int64_t carried_bytes = 0;       ///< The scratch memory that it passes values from step to step in.
};

/// Lowers the body of a step whose op is a `Loop`, and gives the step its kernel. That runs on a device if the whole
/// body does. The step loses the inputs and outputs that nothing needs.
void lower_loop(Step& step, Schedule& schedule, const PlanOptions& options);

}  // namespace weft::detail
