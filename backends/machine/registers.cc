// A value that outlives its stretch of straight code has one home throughout: a register if it is used much, or else
// the frame. Within a stretch, the value whose next use is farthest gives up its register.

#include "weft/backends/machine/registers.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace weft::detail::machine {
namespace {

constexpr int32_t absent = Operation::absent, never = std::numeric_limits<int32_t>::max();

class Allocator {
 public:
  Allocator(Routine& routine, int32_t registers)
      : routine_(routine),
        source_(std::exchange(routine.operations, {})),
        values_(routine.values),
        holds_(registers, absent) {
    routine.operations.reserve(source_.size() * 3 / 2);
    find_lasting_values();
    pin();
    find_next_uses();
  }

  int64_t run() {
    for (size_t position = 0; position < source_.size(); ++position) assign(source_[position], next_uses_[position]);
    return int64_t{slots_} * routine_.vector_bytes;
  }

 private:
  struct Value {
    int32_t stretch = absent, weight = 0;
    bool lasts = false, is_pinned = false;
    int32_t reg = absent, slot = absent, next_use = never;
  };
  /// Of each operand, and then of the result.
  using NextUses = std::array<int32_t, 4>;

  void find_lasting_values() {
    constexpr int32_t weight_of_a_total = 1000;
    int32_t stretch = 0;
    for (const Operation& operation : source_) {
      if (operation.is_boundary()) ++stretch;
      for (const int32_t operand : operation.operands) {
        if (operand == absent) continue;
        values_[operand].lasts |= values_[operand].stretch != stretch;
        ++values_[operand].weight;
      }
      if (operation.result == absent) continue;
      Value& result = values_[operation.result];
      if (result.stretch != absent) {
        result.lasts = true;
        result.weight += weight_of_a_total;
      } else {
        result.stretch = stretch;
      }
    }
  }

  void pin() {
    std::vector<Value*> lasting;
    for (Value& value : values_) {
      if (value.lasts) lasting.push_back(&value);
    }
    std::ranges::stable_sort(lasting, std::greater(), &Value::weight);
    lasting.resize(std::min(lasting.size(), holds_.size() * 5 / 8));
    for (Value* value : lasting) {
      holds_.pop_back();
      value->is_pinned = true;
      value->reg = static_cast<int32_t>(holds_.size());
    }
  }

  void find_next_uses() {
    next_uses_.resize(source_.size());
    std::vector<int32_t> next(values_.size(), never);
    int32_t boundary = never;
    const auto next_in_stretch = [&](int32_t value) { return next[value] < boundary ? next[value] : never; };
    for (auto position = static_cast<int32_t>(source_.size()); position-- > 0;) {
      const Operation& operation = source_[position];
      if (operation.is_boundary()) boundary = position;
      if (operation.result != absent) {
        next_uses_[position][3] = next_in_stretch(operation.result);
        next[operation.result] = never;
      }
      for (size_t k = 0; k < 3 && operation.operands[k] != absent; ++k)
        next_uses_[position][k] = next_in_stretch(operation.operands[k]);
      for (size_t k = 0; k < 3 && operation.operands[k] != absent; ++k) next[operation.operands[k]] = position;
    }
  }

  void assign(Operation operation, const NextUses& next_uses) {
    const std::array<int32_t, 3> operands = operation.operands;
    // The nearest use of all keeps the operands from pushing each other out.
    for (size_t k = 0; k < 3 && operands[k] != absent; ++k) values_[operands[k]].next_use = 0;
    for (size_t k = 0; k < 3 && operands[k] != absent; ++k) {
      if (values_[operands[k]].reg == absent) {
        take_register(operands[k]);
        transfer(Opcode::load, values_[operands[k]]);
      }
      operation.operands[k] = values_[operands[k]].reg;
    }
    for (size_t k = 0; k < 3 && operands[k] != absent; ++k) used_until(operands[k], next_uses[k]);
    const int32_t result = operation.result;
    if (result != absent) {
      if (values_[result].reg == absent) take_register(result);
      operation.result = values_[result].reg;
    }
    routine_.operations.push_back(operation);
    if (result == absent) return;
    if (values_[result].lasts && !values_[result].is_pinned) transfer(Opcode::store, values_[result]);
    used_until(result, next_uses[3]);
  }

  void used_until(int32_t id, int32_t next_use) {
    Value& value = values_[id];
    value.next_use = next_use;
    if (next_use != never || value.is_pinned || value.reg == absent) return;
    holds_[std::exchange(value.reg, absent)] = absent;
    if (!value.lasts && value.slot != absent) free_slots_.push_back(std::exchange(value.slot, absent));
  }

  void take_register(int32_t id) {
    const auto farthest = std::ranges::max_element(
        holds_, {}, [&](int32_t held) { return held == absent ? never : values_[held].next_use; });
    if (*farthest != absent) {
      Value& evicted = values_[*farthest];
      if (evicted.slot == absent) transfer(Opcode::store, evicted);
      evicted.reg = absent;
    }
    *farthest = id;
    values_[id].reg = static_cast<int32_t>(farthest - holds_.begin());
  }

  /// Loads or stores a value's place in the frame.
  void transfer(Opcode code, Value& value) {
    // A loop may come round to where a free slot is in use again.
    if (value.slot == absent && (value.lasts || free_slots_.empty())) value.slot = slots_++;
    if (value.slot == absent) {
      value.slot = free_slots_.back();
      free_slots_.pop_back();
    }
    Operation operation{code, f32, static_cast<int16_t>(routine_.vector_bytes / size_of(f32))};
    (code == Opcode::load ? operation.result : operation.operands[0]) = value.reg;
    operation.address.offset = value.slot * routine_.vector_bytes;
    routine_.operations.push_back(operation);
  }

  Routine& routine_;
  std::vector<Operation> source_;
  std::vector<NextUses> next_uses_;
  std::vector<Value> values_;
  std::vector<int32_t> holds_;  // The value in each register that is not pinned.
  std::vector<int32_t> free_slots_;
  int32_t slots_ = 0;
};

}  // namespace

int64_t assign_registers(Routine& routine, int32_t registers) { return Allocator(routine, registers).run(); }

}  // namespace weft::detail::machine
