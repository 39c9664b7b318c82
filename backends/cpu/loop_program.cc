#include "weft/backends/cpu/loop_program.h"

#include <algorithm>

namespace weft::detail::cpu {
namespace {

using Term = Formula::Term;

LoopKey key_of(const Formula& formula, const Term& term) {
  return {term.op, term.operands.empty() ? term.dtype : formula.dtype(term.operands.back()), term.dtype};
}

std::vector<int> use_counts(const Formula& formula) {
  std::vector<int> uses(formula.value_count());
  for (const Term& term : formula.terms) {
    for (const int operand : term.operands) ++uses[operand];
  }
  for (const int output : formula.outputs) ++uses[output];
  return uses;
}

/// The loop of each term. A term moves into its only reader where one loop does both, and is left without operands.
std::vector<LoopKey> paired_loops(Formula& formula) {
  std::vector<LoopKey> keys;
  const std::vector<int> uses = use_counts(formula);
  const auto first_term = static_cast<int>(formula.inputs.size());
  int last_output = -1;
  for (int value = first_term; value < formula.value_count(); ++value) {
    Term& outer = formula.terms[value - first_term];
    keys.push_back(key_of(formula, outer));
    for (size_t k = 0; k < outer.operands.size(); ++k) {
      // No read moves past the write of an output, which may lie over an input.
      const int operand = outer.operands[k];
      if (operand < first_term || operand < last_output || uses[operand] != 1) continue;
      Term& inner = formula.terms[operand - first_term];
      if (inner.operands.empty() || formula.dtype(inner.operands[0]) != outer.dtype || keys[operand - first_term].inner)
        continue;
      const LoopKey both{outer.op, outer.dtype, outer.dtype, inner.op, k};
      if (!loop_table().contains(both)) continue;
      keys.back() = both;
      outer.operands.erase(outer.operands.begin() + static_cast<int64_t>(k));
      outer.operands.insert(outer.operands.begin(), inner.operands.begin(), inner.operands.end());
      inner.operands.clear();
      break;
    }
    if (std::ranges::count(formula.outputs, value) > 0) last_output = value;
  }
  return keys;
}

}  // namespace

const LoopTable& loop_table() {
  static const LoopTable table = [] {
    LoopTable loops;
    add_scalar_loops(loops);
    add_vector_loops(loops);
    return loops;
  }();
  return table;
}

LoopProgram loop_program(Formula formula) {
  const std::vector<LoopKey> keys = paired_loops(formula);
  std::vector<int> uses = use_counts(formula), register_of(uses.size()), free;
  const auto first_term = static_cast<int>(formula.inputs.size());
  LoopProgram program;
  for (int value = 0; value < formula.value_count(); ++value) {
    if (uses[value] == 0) continue;
    program.widest = std::max(program.widest, size_of(formula.dtype(value)));
    if (value < first_term) {
      program.inputs.push_back(value);
      register_of[value] = program.registers++;
      continue;
    }
    const Term& term = formula.terms[value - first_term];
    if (free.empty()) free.push_back(program.registers++);
    register_of[value] = free.back();
    free.pop_back();

    const auto output = std::ranges::find(formula.outputs, value);
    LoopProgram::Instruction instruction{
        loop_table().at(keys[value - first_term]),
        {},
        0,
        register_of[value],
        output != formula.outputs.end() ? static_cast<int>(output - formula.outputs.begin()) : -1,
        size_of(term.dtype)};
    for (const int operand : term.operands) {
      instruction.operands[instruction.operand_count++] = register_of[operand];
      if (--uses[operand] == 0 && operand >= first_term) free.push_back(register_of[operand]);
    }
    program.instructions.push_back(instruction);
    program.cost += row_of(term.op).cost;
  }
  return program;
}

}  // namespace weft::detail::cpu
