#pragma once

#include <cstdint>
#include <vector>

namespace weft::detail {

/// Memory that is needed from one step to another, both included.
struct Lifetime {
  int64_t bytes;
  int64_t first;
  int64_t last;
};

struct ArenaLayout {
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
  int64_t peak_live_bytes = 0;  ///< The least that any layout could need.
};

/// Aligned offsets at which blocks that are alive together do not overlap. `blocks` is sorted by first step.
ArenaLayout lay_out_arena(std::vector<Lifetime> blocks);

}  // namespace weft::detail
