#pragma once

#include "weft/core/kernel/kernel_table.h"
#include "weft/core/plan/computation.h"

namespace weft::detail {

/// Copies the computation into a new graph with real sizes. On the way each node is inferred again, simplified, merged
/// with its equals, and replaced with its decomposition if that serves its backend better than any kernel.
Computation specialize(const Computation& source, const SizeBindings& bindings, const KernelTable& table,
                       const PlanOptions& options);

}  // namespace weft::detail
