#include "weft/core/plan/verify.h"

#include <cstdlib>
#include <map>

#include "weft/core/log.h"
#include "weft/core/plan/transfers.h"

namespace weft::detail {
namespace {

class Verifier {
 public:
  explicit Verifier(const Schedule& schedule)
      : schedule_(schedule), has_value_(schedule.slots.size()), is_filled_(schedule.buffers.size()) {}

  void check(const Step& step) {
    require(step.entry != nullptr, "has no kernel");
    const bool runs = step.when != Step::When::never;
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (!step.reads(i)) continue;
      if (runs) check_read(step.inputs[i]);
      if (runs && !is_upload(step)) check_place(step, step.inputs[i]);
    }
    for (const SlotId id : step.outputs) {
      check_bounds(id);
      require(!has_value_[id], "writes %{} again", id);
      has_value_[id] = true;
      if (schedule_.slots[id].buffer != none && runs) is_filled_[schedule_.slots[id].buffer] = true;
      if (runs && !is_download(step)) check_place(step, id);
    }
  }

  void check_read(SlotId id) const {
    check_bounds(id);
    const Slot& slot = schedule_.slots[id];
    const bool is_written = slot.buffer == none ? has_value_[id] : is_given(slot.buffer) || is_filled_[slot.buffer];
    require(is_written || slot.array.count() == 0, "reads %{} before it is written", id);
  }

 private:
  bool is_given(BufferId id) const {
    const Buffer::Kind kind = schedule_.buffers[id].kind;
    return kind == Buffer::Kind::input || kind == Buffer::Kind::parameter || kind == Buffer::Kind::constant;
  }

  void check_bounds(SlotId id) const {
    require(id >= 0 && id < std::ssize(schedule_.slots), "names %{}, which does not exist", id);
    const Slot& slot = schedule_.slots[id];
    if (slot.buffer == none) return;
    require(slot.array.strides.size() == slot.array.sizes.size(), "finds %{} without strides", id);
    const auto [first, count] = extent_of(slot.array);
    const int64_t end = (slot.offset + first + count) * size_of(slot.array.dtype);
    require(count == 0 || (slot.offset + first >= 0 && end <= schedule_.buffers.at(slot.buffer).bytes),
            "reaches past the buffer of %{}", id);
  }

  /// Sources have buffers from the start, and are brought to the step when it gets its layouts.
  void check_place(const Step& step, SlotId id) const {
    const bool is_laid_out = schedule_.slots[step.outputs[0]].buffer != none;
    require(!is_laid_out || schedule_.device_of(id) == schedule_.device_of(step), "runs elsewhere than %{} lies", id);
  }

  const Schedule& schedule_;
  std::vector<bool> has_value_;  // By slot.
  std::vector<bool> is_filled_;  // By buffer.
};

}  // namespace

bool verifies_plans() {
  static const bool is_asked = std::getenv("WEFT_VERIFY") != nullptr || logs(LogLevel::debug);
  return is_asked;
}

void verify(const Schedule& schedule, std::string_view pass) {
  Verifier verifier(schedule);
  std::string_view subject;
  try {
    for (const Step& step : schedule.steps) {
      subject = step.op.name();
      verifier.check(step);
    }
    subject = "the end";
    for (const SlotId result : schedule.results) verifier.check_read(result);
    for (const Schedule::Write& write : schedule.writes) verifier.check_read(write.value);
  } catch (const Error& error) {
    fail("the plan is broken after the pass \"{}\": {} {}", pass, subject, error.what());
  }
}

void verify_arena(const Schedule& schedule, const Device* device) {
  std::map<int64_t, BufferId> holders;  // By offset.
  const auto in_arena = [&](SlotId id) {
    const Buffer& buffer = schedule.buffers[schedule.slots[id].buffer];
    return buffer.kind == Buffer::Kind::arena && buffer.device == device && schedule.slots[id].array.count() > 0;
  };
  const auto end_of = [&](BufferId id) { return schedule.buffers[id].position + schedule.buffers[id].bytes; };
  for (const Step& step : schedule.steps) {
    if (step.when != Step::When::each_run) continue;
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (!step.reads(i) || !in_arena(step.inputs[i])) continue;
      const BufferId id = schedule.slots[step.inputs[i]].buffer;
      const auto holder = holders.find(schedule.buffers[id].position);
      require(holder != holders.end() && holder->second == id,
              "the plan is broken after the pass \"plan memory\": {} reads %{}, which has been overwritten",
              step.op.name(), step.inputs[i]);
    }
    for (const SlotId output : step.outputs) {
      if (!in_arena(output)) continue;
      const BufferId id = schedule.slots[output].buffer;
      auto first = holders.lower_bound(schedule.buffers[id].position);
      if (first != holders.begin() && end_of(std::prev(first)->second) > schedule.buffers[id].position) --first;
      holders.erase(first, holders.lower_bound(end_of(id)));
      holders.emplace(schedule.buffers[id].position, id);
    }
  }
}

}  // namespace weft::detail
