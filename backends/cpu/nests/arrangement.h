#pragma once

// Chooses how a CPU goes through a nest: the order of its loops, and which of them the vectors run along.

#include "weft/backends/loops/nest.h"

namespace weft::detail::cpu {

struct Arrangement {
  Nest nest;  ///< With its loops in order.
  /// A block has a stretch of these two loops. Their other iterations keep their places in the order.
  size_t rows, columns;
  /// The columns run through this many loops, as if they were one. Several are the last of the nest.
  size_t column_loops = 1;
  int64_t unrolling = 1;  ///< How many of the first nest's iterations one of this one is.

  bool is_column_loop(size_t loop) const { return loop >= columns && loop < columns + column_loops; }
  int64_t column_count() const;

  /// Whether the array is small and lies across the columns, so that a copy in their order should stand in for it.
  bool is_staged(const ArrayAccess& access) const;
  /// The size of that copy along each loop.
  Sizes staged_sizes(const ArrayAccess& access) const;
};

/// The nest has iterations.
Arrangement arranged(const Nest& given);

}  // namespace weft::detail::cpu
