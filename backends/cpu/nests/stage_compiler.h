#pragma once

// Divides a nest's body into stages, and compiles those of arithmetic into loops over a block's rows and columns.

#include <vector>

#include "weft/backends/loops/nest.h"
#include "weft/backends/machine/code.h"

namespace weft::detail::cpu {

/// The order in which a block goes through a body's terms: stretches that are interpreted and that are compiled, in
/// turn, and as few as can be. Loads and literals are in none, and are fetched by those that use them.
struct Stages {
  DType dtype;  ///< What the compiled ones compute in.
  std::vector<std::vector<int32_t>> terms;

  static bool is_compiled(size_t stage) { return stage % 2 == 1; }
};

/// The nest has two loops.
Stages stages_of(const Nest& nest, bool compiles);

inline bool is_fetched(const Term& term) { return term.kind == Term::Kind::load || term.kind == Term::Kind::literal; }

/// Whether the term's index differs from column to column.
inline bool picks_elements(const Nest& nest, const Term& term) {
  return term.index != Term::absent && nest.reads[term.index].strides[1] != 0;
}

/// Whether each row that the term loads or writes is contiguous, or one element.
inline bool has_plain_rows(const Nest& nest, const Term& term) {
  const int64_t stride = nest.access_of(term).strides[1];
  return (stride == 0 || stride == 1) && !picks_elements(nest, term);
}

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
