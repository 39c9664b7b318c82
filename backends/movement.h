// The ops that only move data, as strided copies that any backend can carry out by element size.
#pragma once

#include <string>
#include <vector>

#include "weft/core/kernel/kernel_table.h"

namespace weft::detail {

/// Copies a block of elements from an input into the first output.
struct Move {
  size_t input;
  Sizes sizes;
  View from, to;
};

struct Movement {
  std::vector<Move> moves;
  bool zeroes_first = false;  ///< The moves leave gaps, which hold zeros.
};

/// Its kernels take `Layout::any` and every dtype.
struct MovementKernel {
  std::string name;
  Movement (*plan)(const KernelSetup& setup);
  KernelTraits traits{};
};

const std::vector<MovementKernel>& movement_kernels();

inline TensorType type_of(const Array& array) { return {array.dtype, shape_of(array.sizes)}; }

}  // namespace weft::detail
