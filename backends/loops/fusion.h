#pragma once

#include "weft/core/plan/schedule.h"

namespace weft::detail {

/// Replaces chains of elementwise steps of one size with one step of the backend's "fused" kernel. Only steps whose
/// kernel has `formula_may_overwrite` among its traits take part.
/// Beyond the default `max_steps`, a chain's temporaries no longer fit in a CPU's first cache.
void fuse_elementwise(Schedule& schedule, const std::string& backend, size_t max_steps = 32);

}  // namespace weft::detail
