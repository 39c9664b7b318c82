#pragma once

#include <string>
#include <vector>

#include "weft/core/kernel/kernel.h"

namespace weft {

/// What a Program does for inputs of given sizes.
struct PlanSummary {
  /// The kernel of each instruction, in order. Views and folded constants are among them, though they cost nothing.
  std::vector<KernelKey> kernels;
  /// The ops that compute on another backend than the one asked for.
  std::vector<std::string> fallbacks;
  /// The memory that intermediate values share, on the host and on all devices.
  int64_t arena_bytes = 0;
  /// The most bytes of intermediate values that are needed at once.
  int64_t peak_live_bytes = 0;
  /// The instructions, one a line.
  std::string text;
};

/// The instructions, one a line.
inline std::string to_string(const PlanSummary& plan) { return plan.text; }

}  // namespace weft
