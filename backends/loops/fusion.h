#pragma once

#include <string>

#include "weft/core/plan/schedule.h"

namespace weft::detail {

/// What one kernel of a backend can do.
struct FusionLimits {
  size_t max_arrays = 128;
  /// If set, a kernel reduces one set of loops, and constants stay out of its code.
  bool on_device = false;
};

/// Replaces steps whose kernels are loop nests with fewer steps of the backend's "fused" kernel. The schedule has its
/// layouts, so a view is only another way to step through a buffer.
///
/// A step joins those whose results it reads element for element. A large value that is cheaper to compute than to
/// load is not kept: each reader computes it anew. Last, nests that pass over the same large array become one.
void fuse_nests(Schedule& schedule, const std::string& backend, FusionLimits limits = {});

}  // namespace weft::detail
