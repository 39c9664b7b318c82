#pragma once

#include <string>
#include <vector>

#include "weft/core/kernel/kernel.h"

namespace weft {

/// The time that each instruction took, over some runs of a Program.
struct Profile {
  /// One run of one instruction.
  struct Event {
    KernelKey kernel;
    std::string op;  ///< What the user wrote: "linear", or "gradient of linear". A fused loop lists several.
    std::string scope;
    double start_us;
    double duration_us;
    std::string lines{};  ///< Where the user wrote it: "model.cc:41".
  };

  std::vector<Event> events;
  int64_t runs = 0;

  /// The mean time of a run by op, line and kernel, the largest first.
  std::string table() const;
  /// The events as JSON, for chrome://tracing or Perfetto.
  std::string chrome_trace() const;
};

}  // namespace weft
