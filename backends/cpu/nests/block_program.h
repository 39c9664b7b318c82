#pragma once

// Runs a nest's body on a block of its iterations. Each term is a loop over the whole block, whose values stay in the
// first cache. Where there is machine code, each stretch of arithmetic is one such loop instead.

#include <functional>
#include <span>
#include <vector>

#include "weft/backends/loops/nest.h"
#include "weft/backends/machine/target.h"
#include "weft/core/graph/origin.h"

namespace weft::detail::cpu {

struct Block {
  std::byte* const* starts;  ///< Where each read, and then each write, has the block's first element.
  int64_t rows, columns;
  std::byte* scratch;
};

struct BlockProgram {
  int64_t rows, columns;  ///< The most that a block may have.
  int64_t scratch_bytes = 0;
  std::vector<std::function<void(const Block&)>> instructions{};

  void operator()(const Block& block) const {
    for (const auto& instruction : instructions) instruction(block);
  }
};

/// The nest has two loops: rows and columns. A float32 sum may have a float64 target. If `stays_in_cache`, a block is
/// small even if the program needs no memory for it. Without a `target`, all is interpreted.
BlockProgram block_program(const Nest& nest, std::span<const Origin> sites, bool stays_in_cache,
                           const machine::Target* target);

}  // namespace weft::detail::cpu
