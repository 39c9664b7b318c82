#pragma once

#include <array>
#include <vector>

#include "weft/backends/cpu/block_loops.h"
#include "weft/backends/loops/formula.h"

namespace weft::detail::cpu {

/// A formula as calls of loops on registers, each of which holds a block of elements.
struct LoopProgram {
  struct Instruction {
    BlockLoop loop;
    std::array<int, max_loop_operands> operands;
    int operand_count;
    int result;
    int output;     ///< The output that the result is, or -1.
    int64_t bytes;  ///< Of an element of the result.
  };

  std::vector<int> inputs;  ///< The kernel's inputs that the first registers hold. No instruction writes those.
  std::vector<Instruction> instructions;
  int registers = 0;
  int64_t widest = 1;  ///< The most bytes that an element has.
  double cost = 0;     ///< For one element, in simple operations.
};

LoopProgram loop_program(Formula formula);

}  // namespace weft::detail::cpu
