// What data-parallel training needs of MPI. Not public API.
#pragma once

#include <span>

#include "weft/core/tensor/tensor.h"

namespace weft::detail {

class Transport {
 public:
  virtual ~Transport() = default;

  /// Overwrites the bytes with the first rank's.
  virtual void broadcast(std::span<std::byte> bytes) = 0;
  /// Overwrites the tensor with its sum over all ranks. Its dtype is f32, f64, c64 or c128.
  virtual void sum(Tensor& tensor) = 0;

  int rank = 0, size = 1;
  int threads = 1;  ///< This rank's share of its machine.
};

}  // namespace weft::detail
