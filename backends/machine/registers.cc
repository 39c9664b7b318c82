// A value that outlives its stretch of straight code has one home throughout: a register if it is used much, or else
// the frame. Within a stretch, the value whose next use is farthest gives up its register. Code on one lane
// loads a number only when it is needed, and never stores it again.

#include "weft/backends/machine/registers.h"

#include <algorithm>
#include <limits>
#include <numeric>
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
    if (!is_scalar()) pin();
    find_next_uses();
  }

  void run() {
    for (size_t position = 0; position < source_.size(); ++position) assign(source_[position], next_uses_[position]);
  }

 private:
  struct Value {
    int32_t stretch = absent, weight = 0;
    bool lasts = false, is_pinned = false;
    int32_t reg = absent, next_use = never;
    const Operation* load = nullptr;  ///< Set if it can be loaded again from where it came from.
    int32_t slot = absent;            ///< An offset in the frame.
  };
  /// Of each operand, and then of the result.
  using NextUses = std::array<int32_t, 4>;

  bool is_scalar() const { return routine_.lanes == 1; }

  void find_lasting_values() {
    constexpr int32_t weight_of_a_total = 1000;
    int32_t stretch = 0;
    for (const Operation& operation : source_) {
      for (const int32_t operand : operation.operands) {
        if (operand == absent) continue;
        values_[operand].lasts |= values_[operand].stretch != stretch;
        ++values_[operand].weight;
      }
      if (operation.is_boundary()) ++stretch;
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
    const auto next_in_stretch = [&](int32_t value) { return next[value] <= boundary ? next[value] : never; };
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

  void assign(const Operation& source, NextUses next_uses) {
    if (is_scalar() && source.code == Opcode::load) {
      values_[source.result].load = &source;
      return;
    }
    Operation operation = source;
    const auto is_last_from_memory = [&](size_t k) {
      return values_[operation.operands[k]].reg == absent && next_uses[k] == never;
    };
    const bool may_fold = is_scalar() && operation.is_arithmetic() && operation.operands[0] != operation.operands[1];
    if (may_fold && (operation.code == Opcode::add || operation.code == Opcode::multiply) && is_last_from_memory(0)) {
      std::swap(operation.operands[0], operation.operands[1]);
      std::swap(next_uses[0], next_uses[1]);
    }
    const std::array<int32_t, 3> operands = operation.operands;
    const bool is_folded = may_fold && is_last_from_memory(1);
    if (is_folded) {
      operation.address = home_of(values_[operands[1]]).address;
      operation.operands[1] = absent;
    }
    // The nearest use of all keeps the operands from pushing each other out.
    for (size_t k = 0; k < 3 && operands[k] != absent; ++k) values_[operands[k]].next_use = 0;
    for (size_t k = 0; k < 3 && operation.operands[k] != absent; ++k) {
      Value& value = values_[operands[k]];
      if (value.reg == absent) {
        take_register(operands[k]);
        routine_.operations.emplace_back(home_of(value)).result = value.reg;
      }
      operation.operands[k] = value.reg;
    }
    for (size_t k = 0; k < 3 && operation.operands[k] != absent; ++k) used_until(operands[k], next_uses[k]);
    const int32_t result = operation.result;
    if (result != absent) {
      if (values_[result].reg == absent) take_register(result);
      operation.result = values_[result].reg;
    }
    routine_.operations.push_back(operation);
    // Any sooner, a value that made room for the result could have taken its slot.
    if (is_folded && operands[1] != result) used_until(operands[1], never);
    if (result == absent) return;
    if (values_[result].lasts && !values_[result].is_pinned) save(values_[result]);
    used_until(result, next_uses[3]);
  }

  void used_until(int32_t id, int32_t next_use) {
    Value& value = values_[id];
    value.next_use = next_use;
    if (next_use != never || value.is_pinned) return;
    if (value.reg != absent) holds_[std::exchange(value.reg, absent)] = absent;
    if (!value.lasts && value.slot != absent) free_slots_.push_back(std::exchange(value.slot, absent));
  }

  void take_register(int32_t id) {
    auto farthest = std::ranges::find(holds_, absent);
    if (farthest == holds_.end()) {
      farthest = std::ranges::max_element(holds_, {}, [&](int32_t held) { return values_[held].next_use; });
      Value& evicted = values_[*farthest];
      if (evicted.slot == absent && evicted.load == nullptr) save(evicted);
      evicted.reg = absent;
    }
    *farthest = id;
    values_[id].reg = static_cast<int32_t>(farthest - holds_.begin());
  }

  int32_t slot_bytes() const { return is_scalar() ? sizeof(double) : routine_.vector_bytes; }

  /// The load of a value that has no register.
  Operation home_of(const Value& value) const {
    if (value.load != nullptr) return *value.load;
    return {.code = Opcode::load,
            .dtype = f64,
            .lanes = static_cast<int16_t>(slot_bytes() / sizeof(double)),
            .address = {Address::frame, value.slot}};
  }

  void save(Value& value) {
    // A loop may come round to where a free slot is in use again.
    if (value.slot == absent && (value.lasts || free_slots_.empty())) {
      value.slot = std::exchange(routine_.frame_bytes, routine_.frame_bytes + slot_bytes());
    }
    if (value.slot == absent) {
      value.slot = free_slots_.back();
      free_slots_.pop_back();
    }
    Operation& store = routine_.operations.emplace_back(home_of(value));
    store.code = Opcode::store;
    store.operands[0] = value.reg;
  }

  Routine& routine_;
  std::vector<Operation> source_;
  std::vector<NextUses> next_uses_;
  std::vector<Value> values_;
  std::vector<int32_t> holds_;  // The value in each register that is not pinned.
  std::vector<int32_t> free_slots_;
};

}  // namespace

void assign_registers(Routine& routine, int32_t registers) { Allocator(routine, registers).run(); }

std::vector<int32_t> cursors_by_use(const Routine& routine) {
  constexpr int64_t in_columns = 1000;
  std::vector<int64_t> uses(routine.cursors.size());
  for (const Operation& operation : routine.operations) {
    if (operation.address.cursor != Address::frame)
      uses[operation.address.cursor] += operation.address.column_bytes != 0 ? in_columns : 1;
  }
  std::vector<int32_t> order(uses.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int32_t cursor) { return uses[cursor]; });
  return order;
}

}  // namespace weft::detail::machine
