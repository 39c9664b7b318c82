#pragma once

// Where a block's values lie, and how a loop is run over them.

#include "weft/backends/cpu/nests/block_program.h"

namespace weft::detail::cpu {

/// Where the loops of a term find their array.
struct Grid {
  size_t start;
  int64_t offset, bytes, row, column;  ///< The first two count bytes, and the strides elements.

  std::byte* in(const Block& block) const { return block.starts[start] + offset; }
  /// Whether loops, which overrun a ragged end, can use the array where it lies: as one run, or as long rows.
  bool suits_loops(const Block& block) const {
    if (column != 1) return false;
    if (block.rows == 1 || row == block.columns) return block.rows * block.columns % loop_granule == 0;
    return block.columns % loop_granule == 0 && block.columns > loop_granule;
  }
};

/// Holds a value for each iteration of a block, in its own memory or by pointing into an array.
struct Register {
  struct View {
    std::byte* data;
    int64_t row;  ///< In elements.
    int64_t mask = BlockOperand::advancing;
  };
  int64_t place, memory;  ///< Offsets in the scratch memory.

  View& view(const Block& block) const { return *reinterpret_cast<View*>(block.scratch + place); }
  std::byte* claim(const Block& block) const { return (view(block) = {block.scratch + memory, block.columns}).data; }
  void point(const Block& block, const Grid& array) const {
    view(block) = {array.in(block), block.rows > 1 ? array.row : block.columns};
  }
};

/// One term, over a block.
struct LoopCall {
  BlockLoop loop;
  size_t arity;
  std::array<Register, 4> registers{};  ///< The operands, and then the result.
  std::array<int64_t, 4> bytes{};

  void operator()(const Block& block) const {
    std::array<BlockOperand, 3> operands{};
    std::array<int64_t, 3> steps{};
    const Register::View result = registers[arity].view(block);
    bool is_one_run = result.row == block.columns;
    for (size_t k = 0; k < arity; ++k) {
      const Register::View& view = registers[k].view(block);
      operands[k] = {view.data, view.mask};
      if (view.mask == BlockOperand::repeating) continue;
      steps[k] = view.row * bytes[k];
      is_one_run = is_one_run && view.row == block.columns;
    }
    if (is_one_run) return loop(result.data, operands.data(), block.rows * block.columns);
    for (int64_t row = 0; row < block.rows; ++row) {
      loop(result.data + row * result.row * bytes[arity], operands.data(), block.columns);
      for (size_t k = 0; k < arity; ++k) operands[k].data = static_cast<const std::byte*>(operands[k].data) + steps[k];
    }
  }
};

}  // namespace weft::detail::cpu
