#include "weft/backends/cpu/nests/block_program.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <map>

#include "weft/backends/cpu/kernels/block_loops.h"
#include "weft/backends/cpu/kernels/folds.h"
#include "weft/backends/cpu/nests/stage_compiler.h"
#include "weft/core/tensor/storage.h"

namespace weft::detail::cpu {
namespace {

constexpr int64_t cache_budget = 24 << 10, min_block = 512, max_block = 2048;
constexpr size_t long_body = 200;
// Enough for a transposition to use whole cache lines on both sides.
constexpr int64_t transposed_rows = 16;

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

class ProgramBuilder {
 public:
  ProgramBuilder(const Nest& nest, const Stages& stages, std::span<const Origin> sites, const machine::Target* target,
                 BlockProgram shape)
      : nest_(nest),
        stages_(stages),
        sites_(sites),
        target_(target),
        program_(std::move(shape)),
        uses_(nest.terms.size()),
        registers_(nest.terms.size()) {
    for (const Term& term : nest.terms) {
      for (const int32_t operand : term.used()) ++uses_[operand];
    }
  }

  /// Nothing, if the process may not have machine code.
  std::optional<BlockProgram> run() && {
    for (size_t stage = 0; stage < stages_.terms.size(); ++stage) {
      const std::vector<int32_t>& terms = stages_.terms[stage];
      if (Stages::is_compiled(stage)) {
        if (!terms.empty() && !add_compiled(terms)) return std::nullopt;
        continue;
      }
      for (size_t k = 0; k < terms.size(); ++k)
        add_interpreted(terms[k], k + 1 < terms.size() ? &nest_.terms[terms[k + 1]] : nullptr);
    }
    return std::move(program_);
  }

 private:
  int64_t reserve(int64_t bytes) {
    return std::exchange(program_.scratch_bytes, program_.scratch_bytes + round_up(bytes, storage_alignment));
  }

  Register new_register(DType dtype) {
    std::vector<Register>& free = free_[size_of(dtype)];
    if (free.empty()) {
      const int64_t view = reserve(sizeof(Register::View));
      return {view, reserve(round_up(program_.rows * program_.columns, loop_granule) * size_of(dtype))};
    }
    const Register found = free.back();
    free.pop_back();
    return found;
  }

  void release(int32_t value) {
    if (--uses_[value] == 0 && registers_[value])
      free_[size_of(nest_.terms[value].dtype)].push_back(*registers_[value]);
  }

  template <class Instruction>
  void add(Instruction instruction) {
    program_.instructions.emplace_back(std::move(instruction));
  }

  Grid array_of(const Term& term) const {
    const ArrayAccess& access = nest_.access_of(term);
    const int64_t bytes = size_of(access.dtype);
    return {term.access + (term.writes() ? nest_.reads.size() : 0), term.number * access.step * bytes, bytes,
            access.strides[0], access.strides[1]};
  }

  /// A function that runs an action, and blames the term's op for its error.
  auto blame_of(const Term& term) const {
    return [origin = term.site != Term::absent ? std::optional(sites_[term.site]) : std::nullopt](const auto& action) {
      try {
        action();
      } catch (const Error& error) {
        if (origin) fail_at(*origin, error.what());
        throw;
      }
    };
  }

  /// Lists the rows, or the elements, that the term's index picks. Returns where in the scratch memory.
  int64_t add_list(const Term& term) {
    const ArrayAccess &table = nest_.access_of(term), &indices = nest_.reads[term.index];
    const Grid array = array_of(term);
    const bool by_element = picks_elements(nest_, term);
    const int64_t list = reserve(program_.rows * (by_element ? program_.columns : 1) * int64_t{sizeof(void*)});
    add([=, picks = IndexList{indices.dtype, term.wraps, table.length, table.step * array.bytes}, index = term.index,
         row = indices.strides[0], column = indices.strides[1], blame = blame_of(term)](const Block& block) {
      blame([&] {
        picks(reinterpret_cast<std::byte**>(block.scratch + list), array.in(block), block.starts[index],
              {block.rows, by_element ? block.columns : 1, array.row * array.bytes, array.column * array.bytes, row,
               column});
      });
    });
    return list;
  }

  /// The register of a value. A load or a literal gets one when it is first asked for.
  Register in_register(int32_t value) {
    if (registers_[value]) return *registers_[value];
    const Term& term = nest_.terms[value];
    const Register to = *(registers_[value] = new_register(term.dtype));
    const PlaneCopy copy = plane_copy(size_of(term.dtype));
    if (term.kind == Term::Kind::literal) {
      add([=, bits = std::array<int64_t, 2>{term.number}](const Block& block) {
        copy(to.claim(block), reinterpret_cast<const std::byte*>(bits.data()),
             {1, block.rows * block.columns, 0, 1, 0, 0});
      });
    } else if (term.index != Term::absent) {
      add([=, list = add_list(term), from = array_of(term), by_element = picks_elements(nest_, term),
           copy = listed_copy(size_of(term.dtype))](const Block& block) {
        const int64_t columns = by_element ? 1 : block.columns;
        copy(to.claim(block), reinterpret_cast<std::byte**>(block.scratch + list),
             {by_element ? block.rows * block.columns : block.rows, columns, columns, 1, 0, from.column});
      });
    } else {
      add([=, from = array_of(term)](const Block& block) {
        if (from.suits_loops(block)) return to.point(block, from);
        copy(to.claim(block), from.in(block), {block.rows, block.columns, block.columns, 1, from.row, from.column});
      });
    }
    return to;
  }

  /// Like `in_register`, but one number for all iterations is only a granule of copies.
  Register as_loop_operand(int32_t value) {
    const Term& term = nest_.terms[value];
    const bool is_literal = term.kind == Term::Kind::literal;
    const bool is_single =
        term.kind == Term::Kind::load && term.index == Term::absent && nest_.access_of(term).strides == Strides{0, 0};
    if (!is_literal && !is_single) return in_register(value);
    const auto [found, is_new] = repeated_.try_emplace(value);
    if (!is_new) return found->second;
    const Register to = found->second = {reserve(sizeof(Register::View)), reserve(loop_granule * size_of(term.dtype))};
    add([=, bits = std::array<int64_t, 2>{term.number}, from = is_literal ? Grid{} : array_of(term),
         copy = plane_copy(size_of(term.dtype))](const Block& block) {
      copy(to.claim(block), is_literal ? reinterpret_cast<const std::byte*>(bits.data()) : from.in(block),
           {1, loop_granule, 0, 1, 0, 0});
      to.view(block).mask = BlockOperand::repeating;
    });
    return to;
  }

  void add_interpreted(int32_t position, const Term* next) {
    const Term& term = nest_.terms[position];
    if (term.kind == Term::Kind::compute) {
      const bool is_stored = next != nullptr && next->kind == Term::Kind::store && next->operands[0] == position;
      registers_[position] = add_loop(term, is_stored ? array_of(*next) : Grid{});
    } else if (term.kind == Term::Kind::accumulate) {
      add_fold(term);
    } else {
      add([from = in_register(term.operands[0]), to = array_of(term),
           copy = plane_copy(size_of(term.dtype))](const Block& block) {
        const Register::View& value = from.view(block);
        if (value.data != to.in(block))
          copy(to.in(block), value.data, {block.rows, block.columns, to.row, to.column, value.row, 1});
      });
    }
    for (const int32_t operand : term.used()) release(operand);
  }

  /// It writes straight into `output` where it can.
  Register add_loop(const Term& term, const Grid& output) {
    const std::span<const int32_t> used = term.used();
    LoopCall call{loop_table().at({term.op, nest_.terms[used.back()].dtype, term.dtype}), used.size()};
    for (size_t k = 0; k < used.size(); ++k) {
      call.registers[k] = as_loop_operand(used[k]);
      call.bytes[k] = size_of(nest_.terms[used[k]].dtype);
    }
    const Register result = call.registers[used.size()] = new_register(term.dtype);
    call.bytes[used.size()] = size_of(term.dtype);
    add([=, blame = blame_of(term)](const Block& block) {
      output.suits_loops(block) ? result.point(block, output) : void(result.claim(block));
      blame([&] { call(block); });
    });
    return result;
  }

  void add_fold(const Term& term) {
    const DType total = nest_.access_of(term).dtype;
    Register from = in_register(term.operands[0]);
    if (total != term.dtype) {
      from = add_loop({Term::Kind::compute, total, ScalarOp::cast, term.operands}, {});
      free_[size_of(total)].push_back(from);
    }
    add([=, list = term.index != Term::absent ? add_list(term) : -1, to = array_of(term),
         by_element = picks_elements(nest_, term), fold = plane_fold(term.op, total)](const Block& block) {
      auto* const* rows = list >= 0 ? reinterpret_cast<std::byte**>(block.scratch + list) : nullptr;
      const Register::View& value = from.view(block);
      if (!by_element)
        return fold(to.in(block), rows, value.data, {block.rows, block.columns, to.row, to.column, value.row, 1});
      for (int64_t row = 0; row < block.rows; ++row) {
        fold(nullptr, rows + row * block.columns, value.data + row * value.row * to.bytes,
             {block.columns, 1, 0, 0, 1, 1});
      }
    });
  }

  /// An operand of a compiled stage: an array, the rows of a list, or a register.
  struct Source {
    Grid array;
    int64_t list = -1;
    std::optional<Register> reg{};
    bool writes = false;

    machine::Cursor cursor(const Block& block) const {
      if (reg && writes) reg->claim(block);
      if (reg) return {reg->view(block).data, reg->view(block).row * array.bytes};
      return {array.in(block), list >= 0 ? reinterpret_cast<intptr_t>(block.scratch + list) : array.row * array.bytes};
    }
  };

  bool add_compiled(const std::vector<int32_t>& positions) {
    Stage stage{stages_.dtype, nest_.sizes[1]};
    std::vector<Source> sources;
    std::vector<int32_t> inner(nest_.terms.size(), Term::absent), inner_uses(nest_.terms.size());
    const auto in_array = [&](Term term) {
      const Grid array = array_of(term);
      // The elements of a row share a cursor.
      const bool shares = term.index == Term::absent && std::in_range<int32_t>(2 * array.offset);
      const auto same = [&](const Source& other) {
        return !other.reg && other.list < 0 && other.array.start == array.start && other.array.offset == 0;
      };
      const int64_t place = shares ? std::ranges::find_if(sources, same) - sources.begin() : std::ssize(sources);
      if (place == std::ssize(sources)) {
        const auto motion = term.index != Term::absent ? machine::Motion::listed
                            : array.row != 0           ? machine::Motion::strided
                                                       : machine::Motion::fixed;
        stage.operands.push_back({nest_.access_of(term).dtype, motion, array.column != 0});
        sources.push_back({array, term.index != Term::absent ? add_list(term) : -1});
        if (shares) sources.back().array.offset = 0;
      }
      term.access = static_cast<int32_t>(place);
      term.number = shares ? array.offset : 0;
      return term;
    };
    const auto in_block = [&](Term term, const Register& reg) {
      stage.operands.push_back({term.dtype, machine::Motion::strided, true});
      sources.push_back({{0, 0, size_of(term.dtype), 0, 0}, -1, reg, term.writes()});
      term.access = static_cast<int32_t>(sources.size()) - 1;
      return term;
    };
    const auto append = [&](const Term& term) {
      stage.terms.push_back(term);
      return static_cast<int32_t>(stage.terms.size()) - 1;
    };
    const auto fetched = [&](int32_t value) {
      const Term& term = nest_.terms[value];
      if (term.kind == Term::Kind::literal) return term;
      if (term.kind == Term::Kind::load && has_plain_rows(nest_, term)) return in_array(term);
      return in_block({Term::Kind::load, term.dtype}, in_register(value));
    };
    for (const int32_t position : positions) {
      for (const int32_t operand : nest_.terms[position].used()) ++inner_uses[operand];
    }
    for (const int32_t position : positions) {
      Term term = nest_.terms[position];
      for (int32_t& operand : std::span(term.operands).first(term.used().size())) {
        if (inner[operand] == Term::absent) inner[operand] = append(fetched(operand));
        operand = inner[operand];
      }
      inner[position] = append(term.writes() ? in_array(term) : term);
      if (uses_[position] == inner_uses[position]) continue;
      registers_[position] = new_register(term.dtype);
      append(in_block({Term::Kind::store, term.dtype, {}, {inner[position], Term::absent, Term::absent}},
                      *registers_[position]));
    }
    for (const int32_t position : positions) {
      for (const int32_t operand : nest_.terms[position].used()) release(operand);
    }
    CompiledStage compiled = compile_stage(stage, *target_);
    if (!compiled.code) return false;
    const int64_t frame = reserve(compiled.code->frame_bytes());
    const int64_t table = reserve((std::ssize(sources) + 1) * int64_t{sizeof(machine::Cursor)});
    add([=, compiled = std::move(compiled), sources = std::move(sources)](const Block& block) {
      auto *cursors = reinterpret_cast<machine::Cursor*>(block.scratch + table), *next = cursors;
      for (const Source& source : sources) *next++ = source.cursor(block);
      next->row = reinterpret_cast<std::byte*>(const_cast<int64_t*>(compiled.constants.data()));
      (*compiled.code)(cursors, block.rows, block.columns, block.scratch + frame);
    });
    return true;
  }

  const Nest& nest_;
  const Stages& stages_;
  std::span<const Origin> sites_;
  const machine::Target* target_;
  BlockProgram program_;
  std::vector<int32_t> uses_;  // By value, those that are yet to come.
  std::vector<std::optional<Register>> registers_;
  std::map<int32_t, Register> repeated_;
  std::map<int64_t, std::vector<Register>> free_;  // By the bytes of an element.
};

/// The most iterations that a block should have.
int64_t block_capacity(const Nest& nest, const Stages& stages, bool stays_in_cache) {
  int64_t bytes = 0;
  for (const Term& term : nest.terms) {
    if (term.access != Term::absent && (term.index != Term::absent || !has_plain_rows(nest, term)))
      bytes += size_of(term.dtype);
  }
  for (size_t stage = 0; stage < stages.terms.size(); stage += 2) {
    for (const int32_t term : stages.terms[stage]) bytes += size_of(nest.terms[term].dtype);
  }
  if (bytes == 0) return stays_in_cache ? max_block : std::numeric_limits<int64_t>::max();
  const int64_t least = nest.terms.size() > long_body ? 2 * column_granule : min_block;
  return std::clamp<int64_t>(static_cast<int64_t>(std::bit_floor<uint64_t>(cache_budget / bytes)), least, max_block);
}

}  // namespace

BlockProgram block_program(const Nest& nest, std::span<const Origin> sites, bool stays_in_cache,
                           const machine::Target* target) {
  const Stages stages = stages_of(nest, target != nullptr);
  const int64_t capacity = block_capacity(nest, stages, stays_in_cache);
  const bool transposes = std::ranges::any_of(
      nest.accesses(), [](const ArrayAccess* access) { return access->strides[0] == 1 && access->strides[1] > 1; });
  const int64_t longest =
      transposes
          ? std::max(capacity / std::min(nest.sizes[0], transposed_rows) / column_granule, int64_t{1}) * column_granule
          : capacity;
  const int64_t columns = std::min(nest.sizes[1], longest),
                rows = std::clamp<int64_t>(capacity / columns, 1, nest.sizes[0]);
  std::optional<BlockProgram> program = ProgramBuilder(nest, stages, sites, target, {rows, columns}).run();
  return program ? std::move(*program) : block_program(nest, sites, stays_in_cache, nullptr);
}

}  // namespace weft::detail::cpu
