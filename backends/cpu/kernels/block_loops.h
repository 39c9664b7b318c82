// The inner loops of elementwise ops.
#pragma once

#include <map>

#include "weft/backends/loops/scalar_ops.h"
#include "weft/core/tensor/dtype.h"

namespace weft::detail::cpu {

/// A loop may read and write up to the end of a vector, which is at most the next multiple of this many elements.
inline constexpr int64_t loop_granule = 32;

/// An operand, whose element i is at `i & mask`. One number for all places is a granule of copies.
struct BlockOperand {
  static constexpr int64_t advancing = -1, repeating = loop_granule - 1;

  const void* data;
  int64_t mask;

  template <class T>
  const T* at(int64_t i) const {
    return static_cast<const T*>(data) + (i & mask);
  }
};

/// The result may be one of the operands.
using BlockLoop = void (*)(void* result, const BlockOperand* operands, int64_t count);

struct LoopKey {
  ScalarOp op;
  DType operand, result;  ///< The first is that of the last operand.

  auto operator<=>(const LoopKey&) const = default;
};

using LoopTable = std::map<LoopKey, BlockLoop>;

/// Replaces loops with faster ones for this CPU.
void add_vector_loops(LoopTable& loops);

/// A loop for every primitive and dtype that takes one element at a time.
const LoopTable& scalar_loop_table();

/// The same, with the fastest loops for this CPU.
const LoopTable& loop_table();

}  // namespace weft::detail::cpu
