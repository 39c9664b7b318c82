// Compiles code on numbers into one function. A call clobbers every register, so calls that do not wait for each other
// come together, and several of one op go through its vector loop.

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <tuple>

#include "weft/backends/cpu/kernels/block_loops.h"
#include "weft/backends/machine/arithmetic.h"
#include "weft/backends/machine/code.h"
#include "weft/backends/scalars/scalars.h"
#include "weft/core/tensor/storage.h"

namespace weft::detail::scalars {
namespace {

using machine::Address, machine::Opcode, machine::Operation;

/// What machine code calls. The numbers are offsets in its frame.
struct CallSite {
  void (*run)(const CallSite* site, std::byte* frame);
  cpu::BlockLoop loop;
  std::array<int32_t, 3> operands;
  int32_t result, count;
};

void run_loop(const CallSite* site, std::byte* frame) {
  std::array<cpu::BlockOperand, 3> operands;
  for (size_t k = 0; k < 3; ++k) operands[k] = {frame + site->operands[k], cpu::BlockOperand::advancing};
  site->loop(frame + site->result, operands.data(), site->count);
}

/// The sines, and then the cosines.
void run_sine_and_cosine(const CallSite* site, std::byte* frame) {
  const auto* angles = reinterpret_cast<const double*>(frame + site->operands[0]);
  auto* results = reinterpret_cast<double*>(frame + site->result);
  for (int32_t k = 0; k < site->count; ++k) sincos(angles[k], results + k, results + site->count + k);
}

struct CompiledFunction {
  std::shared_ptr<const machine::Code> code;  ///< Its last two cursors are for these.
  std::vector<int64_t> constants;
  std::vector<CallSite> sites;
};

class FunctionCompiler final : machine::Arithmetic {
 public:
  // The frame starts with the sum of the guarded numbers.
  static constexpr int32_t guarded_sum = 0;

  explicit FunctionCompiler(const Scalars& op)
      : op_(op),
        code_(op.statements),
        values_(code_.size(), Operation::absent),
        depth_(code_.size()),
        due_(code_.size(), last) {}

  CompiledFunction run() && {
    sum_ = apply(Opcode::move, f64, number(0, f64));
    for (int32_t begin = 0, end = 0; begin < std::ssize(code_); begin = ++end) {
      while (end < std::ssize(code_) && !code_[end].is_control()) ++end;
      add_stretch(begin, end);
      if (end < std::ssize(code_)) add_control(code_[end]);
    }
    store(sum_, f64, {Address::frame, guarded_sum});
    routine_.cursors.resize(op_.arrays.size() + 2);
    return {machine::Code::of(std::move(routine_), *machine::host_target()), std::move(constants_), std::move(sites_)};
  }

 private:
  using Kind = Statement::Kind;
  static constexpr int32_t last = std::numeric_limits<int32_t>::max(), vector_bytes = 64, least_vector_calls = 4;

  /// The lane that holds a dtype.
  static DType lane_of(DType dtype) { return size_of(dtype) == 4 ? f32 : f64; }
  DType operand_dtype(const Statement& statement) const { return code_[statement.used().back()].dtype; }
  DType real_of(const Statement& statement) const {
    return is_float(operand_dtype(statement)) ? operand_dtype(statement)
           : is_float(statement.dtype)        ? statement.dtype
                                              : f64;
  }
  static bool is_float_cast(const Statement& statement, DType from) {
    return statement.op == ScalarOp::cast && is_float(from) && is_float(statement.dtype);
  }
  bool is_call(const Statement& statement) const {
    return statement.kind == Kind::compute && statement.op != ScalarOp::where &&
           !is_float_cast(statement, operand_dtype(statement)) &&
           !machine::is_arithmetic(statement.op, operand_dtype(statement), statement.dtype, real_of(statement));
  }

  int32_t append(const Operation& operation) override {
    return routine_.operations.emplace_back(operation).result = routine_.values++;
  }
  void emit(Opcode code, int32_t operand = Operation::absent, Address address = {}, DType dtype = f64,
            int16_t lanes = 1) {
    routine_.operations.push_back(
        {code, dtype, lanes, Operation::absent, {operand, Operation::absent, Operation::absent}, address});
  }
  int32_t load(DType dtype, Address address) {
    return append({.code = dtype == boolean ? Opcode::broadcast_flag : Opcode::load,
                   .dtype = lane_of(dtype),
                   .lanes = 1,
                   .address = address});
  }
  void store(int32_t value, DType dtype, Address address) {
    emit(dtype == boolean ? Opcode::store_flags : Opcode::store, value, address, lane_of(dtype));
  }

  int32_t load_constant(int32_t offset, DType real) override {
    return load(real, {static_cast<int32_t>(op_.arrays.size()), offset});
  }

  int32_t reserve(int64_t bytes) {
    return std::exchange(routine_.frame_bytes, routine_.frame_bytes + static_cast<int32_t>(round_up(bytes, 8)));
  }

  /// Each call runs as soon as it can, and all else as late.
  void add_stretch(int32_t begin, int32_t end) {
    std::vector<int32_t> order(end - begin);
    std::iota(order.begin(), order.end(), begin);
    for (const int32_t s : order) {
      for (const Number operand : code_[s].used())
        depth_[s] = std::max(depth_[s], operand >= begin ? depth_[operand] : 0);
      if (is_call(code_[s])) due_[s] = ++depth_[s];
    }
    for (int32_t s = end; s-- > begin;) {
      for (const Number operand : code_[s].used()) due_[operand] = std::min(due_[operand], due_[s]);
    }
    const auto key = [&](int32_t s) {
      const Statement& statement = code_[s];
      const bool calls = is_call(statement);
      return std::tuple(due_[s], calls, calls ? statement.op : ScalarOp::cast, calls ? operand_dtype(statement) : f32,
                        calls ? statement.dtype : f32);
    };
    std::ranges::stable_sort(order, {}, key);
    for (auto next = order.begin(); next != order.end();) {
      if (!is_call(code_[*next])) {
        add_statement(*next++);
        continue;
      }
      const auto calls_end = std::find_if(next, order.end(), [&](int32_t s) { return due_[s] != due_[*next]; });
      add_sines_and_cosines({next, calls_end});
      while (next != calls_end) {
        const auto group_end = std::find_if(next, calls_end, [&](int32_t s) { return key(s) != key(*next); });
        std::vector<int32_t> group;
        std::copy_if(std::exchange(next, group_end), group_end, std::back_inserter(group),
                     [&](int32_t s) { return values_[s] == Operation::absent; });
        if (!group.empty()) add_calls(group, {});
      }
    }
  }

  /// The C library gives both of one angle for little more than the price of one.
  void add_sines_and_cosines(std::span<const int32_t> calls) {
    std::map<Number, int32_t> sine_of;
    std::vector<int32_t> sines, cosines;
    for (const int32_t s : calls) {
      const Statement& statement = code_[s];
      if (statement.op == ScalarOp::sin && statement.dtype == f64) sine_of[statement.operands[0]] = s;
      if (statement.op != ScalarOp::cos || !sine_of.contains(statement.operands[0])) continue;
      sines.push_back(sine_of[statement.operands[0]]);
      cosines.push_back(s);
    }
    if (!sines.empty() && std::ssize(sines) < least_vector_calls) add_calls(sines, cosines);
  }

  void add_calls(const std::vector<int32_t>& group, const std::vector<int32_t>& cosines) {
    const Statement& first = code_[group[0]];
    const cpu::LoopKey key{first.op, operand_dtype(first), first.dtype};
    const auto count = static_cast<int32_t>(group.size());
    const auto scalar = cpu::scalar_loop_table().find(key);
    const bool by_vectors = count >= least_vector_calls || scalar == cpu::scalar_loop_table().end();
    const auto room = [&](DType dtype, int64_t numbers) {
      return round_up(numbers * size_of(dtype), by_vectors ? vector_bytes : 1);
    };
    CallSite site{cosines.empty() ? run_loop : run_sine_and_cosine,
                  by_vectors ? cpu::loop_table().at(key) : scalar->second,
                  {},
                  reserve(room(first.dtype, count + std::ssize(cosines))),
                  count};
    for (size_t k = 0; k < first.used().size(); ++k) {
      const DType dtype = code_[first.operands[k]].dtype;
      const auto bytes = static_cast<int32_t>(size_of(dtype)), start = site.operands[k] = reserve(room(dtype, count));
      // What else the last vector held could be slow to compute with.
      for (int32_t at = count * bytes / 16 * 16; by_vectors && at < room(dtype, count); at += 16) {
        emit(Opcode::store, number(0, f64), {Address::frame, start + at}, f64, 2);
      }
      for (int32_t i = 0; i < count; ++i)
        store(values_[code_[group[i]].operands[k]], dtype, {Address::frame, start + i * bytes});
    }
    emit(Opcode::call, Operation::absent,
         {static_cast<int32_t>(op_.arrays.size() + 1), static_cast<int32_t>(sites_.size() * sizeof(CallSite))});
    sites_.push_back(site);
    Address result{Address::frame, site.result};
    for (const auto* statements : {&group, &cosines}) {
      for (const int32_t s : *statements) {
        values_[s] = load(first.dtype, result);
        result.offset += static_cast<int32_t>(size_of(first.dtype));
      }
    }
  }

  void add_statement(int32_t position) {
    const Statement& statement = code_[position];
    std::array<int32_t, 3> v{Operation::absent, Operation::absent, Operation::absent};
    std::ranges::transform(statement.used(), v.begin(), [&](Number operand) { return values_[operand]; });
    const Address address{
        statement.array,
        static_cast<int32_t>(statement.kind == Kind::literal ? 0 : statement.place * size_of(statement.dtype))};
    int32_t& value = values_[position];
    if (statement.kind == Kind::literal) {
      value = bits(statement.dtype == boolean ? -statement.place : statement.place, lane_of(statement.dtype));
    } else if (statement.kind == Kind::load) {
      value = load(statement.dtype, address);
    } else if (statement.kind == Kind::store) {
      store(v[0], statement.dtype, address);
    } else if (statement.kind == Kind::variable) {
      value = routine_.values++;
    } else if (statement.kind == Kind::assign) {
      routine_.operations.push_back({Opcode::move, f64, 0, values_[statement.array], v});
    } else if (statement.kind == Kind::guard) {
      const int32_t wide = statement.dtype == f64 ? v[0] : apply(Opcode::widen_lower, f64, v[0]);
      routine_.operations.push_back({Opcode::add, f64, 0, sum_, {sum_, wide, Operation::absent}});
    } else if (is_float_cast(statement, operand_dtype(statement))) {
      value = apply(statement.dtype == f64 ? Opcode::widen_lower : Opcode::narrow, f64, v[0]);
    } else {
      value = computed(statement.op, real_of(statement), operand_dtype(statement) == boolean, v);
      // A truth fills a float64, whatever it chooses between.
      if (statement.dtype == boolean && operand_dtype(statement) == f32) value = apply(Opcode::spread, f32, value);
    }
  }

  void add_control(const Statement& statement) {
    constexpr std::array codes{Opcode::point,    Opcode::begin_loop, Opcode::exit_unless, Opcode::end_loop,
                               Opcode::begin_if, Opcode::begin_else, Opcode::end_if};
    const int32_t operand = statement.used().empty() ? Operation::absent : values_[statement.operands[0]];
    const Address row = statement.kind == Kind::point
                            ? Address{statement.array, static_cast<int32_t>(statement.place *
                                                                            size_of(op_.arrays[statement.array].dtype))}
                            : Address{};
    emit(codes.at(static_cast<size_t>(statement.kind) - static_cast<size_t>(Kind::point)), operand, row);
  }

  const Scalars& op_;
  const std::vector<Statement>& code_;
  machine::Routine routine_{.vector_bytes = 16, .lanes = 1, .frame_bytes = sizeof(double)};
  // By statement. The depth counts the calls that it waits for, and it is due before the calls of some depth.
  std::vector<int32_t> values_, depth_, due_;
  int32_t sum_ = Operation::absent;
  std::vector<CallSite> sites_;
};

}  // namespace

Launch prepare_function(KernelSetup& setup) {
  const auto& op = setup.op.get<Scalars>();
  CompiledFunction function = FunctionCompiler(op).run();
  require(function.code != nullptr, "there is no memory for its machine code");
  const int64_t cursor_bytes =
      round_up(static_cast<int64_t>((op.arrays.size() + 2) * sizeof(machine::Cursor)), storage_alignment);
  setup.scratch_bytes = cursor_bytes + function.code->frame_bytes();
  return [=, function = std::move(function), arrays = op.arrays](const KernelCall& call) {
    machine::Cursor* cursor = call.scratch<machine::Cursor>();
    for (const Memory& memory : arrays) {
      std::byte* start = memory.is_output       ? call.output(memory.argument)
                         : memory.argument >= 0 ? const_cast<std::byte*>(call.input(memory.argument))
                                                : nullptr;
      *cursor++ = {start, reinterpret_cast<intptr_t>(start)};
    }
    cursor[0].row = reinterpret_cast<std::byte*>(const_cast<int64_t*>(function.constants.data()));
    cursor[1].row = reinterpret_cast<std::byte*>(const_cast<CallSite*>(function.sites.data()));
    std::byte* frame = call.scratch() + cursor_bytes;
    (*function.code)(call.scratch<machine::Cursor>(), 1, 1, frame);
    if (!std::isfinite(*reinterpret_cast<const double*>(frame + FunctionCompiler::guarded_sum))) throw Misspeculation();
  };
}

}  // namespace weft::detail::scalars
