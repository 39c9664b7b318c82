#include "weft/backends/cpu/nests/stage_compiler.h"

#include <algorithm>

#include "weft/backends/cpu/kernels/summation.h"
#include "weft/backends/machine/arithmetic.h"

namespace weft::detail::cpu {
namespace {

using machine::Opcode, machine::Operation;

class StageCompiler final : machine::Arithmetic {
 public:
  StageCompiler(const Stage& stage, const machine::Target& target)
      : stage_(stage),
        dtype_(stage.dtype),
        routine_{target.vector_bytes, static_cast<int32_t>(target.vector_bytes / size_of(stage.dtype))},
        values_(stage.terms.size(), Operation::absent),
        totals_(stage.terms.size()) {}

  CompiledStage run(const machine::Target& target) && {
    if (stage_.columns >= routine_.lanes) add_body(columns, routine_.lanes);
    if (stage_.columns % routine_.lanes != 0) add_body(tail, static_cast<int32_t>(stage_.columns % routine_.lanes));
    part_ = row_end;
    for (size_t t = 0; t < totals_.size(); ++t) {
      if (!totals_[t].empty()) finish_total(stage_.terms[t], totals_[t]);
    }
    for (const Stage::Operand& operand : stage_.operands) routine_.cursors.push_back(operand.motion);
    routine_.cursors.push_back(machine::Motion::fixed);
    const auto add = [&](Part part, std::initializer_list<Opcode> then) {
      std::ranges::copy(parts_[part], std::back_inserter(routine_.operations));
      for (const Opcode code : then) routine_.operations.push_back({code});
    };
    add(entry, {Opcode::begin_rows});
    add(row_start, {Opcode::begin_columns});
    add(columns, {Opcode::end_columns});
    if (!parts_[tail].empty()) {
      routine_.operations.push_back({Opcode::begin_tail});
      add(tail, {Opcode::end_tail});
    }
    add(row_end, {Opcode::end_rows});
    return {machine::Code::of(std::move(routine_), target), std::move(constants_)};
  }

 private:
  enum Part { entry, row_start, columns, tail, row_end, part_count };

  /// An operation with one operand.
  static Operation unary(Opcode code, DType dtype, int32_t lanes, int32_t operand, machine::Address address = {}) {
    constexpr int32_t absent = Operation::absent;
    return {code, dtype, static_cast<int16_t>(lanes), absent, {operand, absent, absent}, address};
  }
  int32_t emit(Part part, Operation operation) {
    const bool has_result = operation.code != Opcode::store && operation.code != Opcode::store_flags;
    if (has_result && operation.result == Operation::absent) operation.result = routine_.values++;
    return parts_[part].emplace_back(operation).result;
  }
  int32_t append(const Operation& operation) override { return emit(part_, operation); }
  int32_t load(DType dtype, int32_t lanes, machine::Address address, Opcode code = Opcode::load) {
    return emit(part_, {.code = code, .dtype = dtype, .lanes = static_cast<int16_t>(lanes), .address = address});
  }
  void store(int32_t value, DType dtype, int32_t lanes, machine::Address address, Opcode code = Opcode::store) {
    emit(part_, unary(code, dtype, lanes, value, address));
  }

  machine::Address constant_at(int32_t offset) const { return {static_cast<int32_t>(stage_.operands.size()), offset}; }
  int32_t load_constant(int32_t offset, DType dtype) override {
    return emit(entry, {.code = Opcode::broadcast, .dtype = dtype, .address = constant_at(offset)});
  }
  int32_t identity(ScalarOp op, DType dtype) { return bits(identity_of(op, dtype).number, dtype); }
  /// True in the lanes that the tail has.
  int32_t tail_lanes(int32_t lanes) {
    const machine::Address address = constant_at(constant_bytes());
    constants_.resize(constants_.size() + routine_.vector_bytes / sizeof(int64_t), -1);
    return emit(entry,
                {.code = Opcode::load, .dtype = dtype_, .lanes = static_cast<int16_t>(lanes), .address = address});
  }

  machine::Address address_of(const Term& term) const {
    const Stage::Operand& operand = stage_.operands[term.access];
    return {term.access, static_cast<int32_t>(term.number),
            operand.has_columns ? static_cast<int32_t>(size_of(operand.dtype)) : 0};
  }

  void add_body(Part part, int32_t lanes) {
    part_ = part;
    for (size_t t = 0; t < stage_.terms.size(); ++t) {
      const Term& term = stage_.terms[t];
      const bool is_flag = term.dtype == boolean;
      if (term.kind == Term::Kind::literal) {
        values_[t] = bits(is_flag ? -term.number : term.number, dtype_);
      } else if (term.kind == Term::Kind::compute) {
        std::array<int32_t, 3> operands = Nest::no_operands;
        std::ranges::transform(term.used(), operands.begin(), [&](int32_t operand) { return values_[operand]; });
        values_[t] = computed(term.op, dtype_, stage_.terms[term.used().back()].dtype == boolean, operands);
      } else if (term.kind == Term::Kind::accumulate) {
        stage_.operands[term.access].has_columns ? accumulate_columns(term, lanes)
                                                 : accumulate_row(term, totals_[t], lanes);
      } else if (term.kind == Term::Kind::store) {
        store(values_[term.operands[0]], dtype_, lanes, address_of(term),
              is_flag ? Opcode::store_flags : Opcode::store);
      } else if (stage_.operands[term.access].has_columns) {
        values_[t] = load(dtype_, lanes, address_of(term), is_flag ? Opcode::load_flags : Opcode::load);
      } else if (values_[t] == Operation::absent) {
        values_[t] = emit(stage_.operands[term.access].motion == machine::Motion::fixed ? entry : row_start,
                          {.code = is_flag ? Opcode::broadcast_flag : Opcode::broadcast,
                           .dtype = dtype_,
                           .address = address_of(term)});
      }
    }
  }

  /// The value in `dtype`: itself, or its halves in float64 as far as they have lanes.
  std::vector<int32_t> pieces(int32_t value, DType dtype, int32_t lanes) {
    if (dtype == dtype_) return {value};
    std::vector<int32_t> halves{apply(Opcode::widen_lower, f64, value)};
    if (2 * lanes > routine_.lanes) halves.push_back(apply(Opcode::widen_upper, f64, value));
    return halves;
  }

  void accumulate_columns(const Term& term, int32_t lanes) {
    const DType dtype = stage_.operands[term.access].dtype;
    const auto width = static_cast<int32_t>(routine_.vector_bytes / size_of(dtype));
    machine::Address address = address_of(term);
    for (const int32_t piece : pieces(values_[term.operands[0]], dtype, lanes)) {
      const int32_t count = std::min(lanes, width);
      store(combined(term.op, dtype, load(dtype, count, address), piece), dtype, count, address);
      address.offset += routine_.vector_bytes;
      lanes -= width;
    }
  }

  DType dtype_of_total(const Term& term) const {
    const bool is_long = term.op == ScalarOp::add && stage_.columns > 4 * short_sum * routine_.lanes;
    return is_long ? f64 : dtype_;
  }

  /// Each lane keeps a total of its own until the row ends.
  void accumulate_row(const Term& term, std::vector<int32_t>& totals, int32_t lanes) {
    const DType dtype = dtype_of_total(term);
    int32_t value = values_[term.operands[0]];
    if (lanes < routine_.lanes)
      value = apply(Opcode::select, dtype_, tail_lanes(lanes), value, identity(term.op, dtype_));
    const std::vector<int32_t> terms = pieces(value, dtype, lanes);
    for (size_t k = 0; k < terms.size(); ++k) {
      if (k == totals.size())
        totals.push_back(emit(row_start, unary(Opcode::move, dtype, 0, identity(term.op, dtype))));
      combined(term.op, dtype, totals[k], terms[k]);
      parts_[part_].back().result = totals[k];
    }
  }

  void finish_total(const Term& term, const std::vector<int32_t>& totals) {
    const DType dtype = dtype_of_total(term), target = stage_.operands[term.access].dtype;
    int32_t total = totals.size() > 1 ? combined(term.op, dtype, totals[0], totals[1]) : totals[0];
    for (auto lanes = static_cast<int16_t>(routine_.vector_bytes / size_of(dtype) / 2); lanes > 0; lanes /= 2) {
      if (lanes < stage_.columns)
        total = combined(term.op, dtype, total, append(unary(Opcode::swap, dtype, lanes, total)));
    }
    if (target != dtype) total = apply(target == f64 ? Opcode::widen_lower : Opcode::narrow, f64, total);
    store(combined(term.op, target, load(target, 1, address_of(term)), total), target, 1, address_of(term));
  }

  const Stage& stage_;
  DType dtype_;
  machine::Routine routine_;
  std::array<std::vector<Operation>, part_count> parts_;
  Part part_ = entry;
  std::vector<int32_t> values_;               // By term.
  std::vector<std::vector<int32_t>> totals_;  // By term.
};

}  // namespace

Stages stages_of(const Nest& nest, bool compiles) {
  const auto count = [&](DType dtype) { return std::ranges::count(nest.terms, dtype, &Term::dtype); };
  Stages stages{count(f64) > count(f32) ? f64 : f32, {}};
  std::vector<size_t> stage_of(nest.terms.size());
  const auto is_compiled = [&](const Term& term) {
    const int32_t last = term.used().back();
    if (term.kind == Term::Kind::compute)
      return machine::is_arithmetic(term.op, nest.terms[last].dtype, term.dtype, stages.dtype);
    if (!has_plain_rows(nest, term)) return false;
    if (term.kind == Term::Kind::accumulate) return term.dtype == stages.dtype;
    return is_fetched(nest.terms[last]) ? term.dtype == stages.dtype : Stages::is_compiled(stage_of[last]);
  };
  size_t latest_load = 0;
  for (int32_t t = 0; t < std::ssize(nest.terms); ++t) {
    const Term& term = nest.terms[t];
    if (is_fetched(term)) continue;
    // An output may lie over an input, so no store overtakes the use of a load.
    size_t& stage = stage_of[t] = term.kind == Term::Kind::store ? latest_load : 0;
    for (const int32_t operand : term.used()) stage = std::max(stage, stage_of[operand]);
    if (Stages::is_compiled(stage) != (compiles && is_compiled(term))) ++stage;
    for (const int32_t operand : term.used()) {
      if (nest.terms[operand].kind == Term::Kind::load) latest_load = std::max(latest_load, stage);
    }
    stages.terms.resize(std::max(stages.terms.size(), stage + 1));
    stages.terms[stage].push_back(t);
  }
  return stages;
}

CompiledStage compile_stage(const Stage& stage, const machine::Target& target) {
  return StageCompiler(stage, target).run(target);
}

}  // namespace weft::detail::cpu
