#pragma once

// Compiles the arithmetic of a nest's body into one loop over a block's rows and columns.

#include <vector>

#include "weft/backends/loops/nest.h"
#include "weft/backends/machine/code.h"

namespace weft::detail::cpu {

/// Terms that compute in one dtype, and in bools.
struct Stage {
  /// An array in which a row is contiguous, or is one element.
  struct Operand {
    DType dtype;
    machine::Motion motion;
    bool has_columns;
  };

  DType dtype;
  int64_t columns;  ///< Those of a block are as many, or a multiple of `column_granule` fewer, or such a multiple.
  std::vector<Operand> operands{};
  std::vector<Term> terms{};  ///< Their accesses are positions among the operands, and their places count bytes.
};

inline constexpr int64_t column_granule = 64;

struct CompiledStage {
  std::shared_ptr<const machine::Code> code;  ///< It takes a cursor for each operand, and then one for the constants.
  std::vector<int64_t> constants;
};

CompiledStage compile_stage(const Stage& stage, const machine::Target& target);

}  // namespace weft::detail::cpu
