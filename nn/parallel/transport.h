// What data-parallel training needs of MPI. Not public API.
#pragma once

#include <span>

#include "weft/nn/parallel/ranks.h"

namespace weft::nn {

/// All ranks make the same calls. A call throws if another rank has given up in its place, or has left the job.
class Ranks::Transport {
 public:
  virtual ~Transport() = default;

  /// Overwrites the bytes with the first rank's.
  virtual void broadcast(std::span<std::byte> bytes) = 0;
  /// Overwrites the elements with their sums over all ranks. The dtype is i64, f32, f64, c64 or c128.
  virtual void sum(DType dtype, std::span<std::byte> elements) = 0;
  /// Takes the place of this rank's next call, which then throws on the others.
  virtual void give_up() = 0;

  int rank = 0, size = 1;
  int threads = 1;  ///< This rank's share of its machine.
};

}  // namespace weft::nn
