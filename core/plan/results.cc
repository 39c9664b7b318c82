#include <algorithm>

#include "weft/core/plan/transfers.h"
#include "weft/core/tensor/strides.h"

namespace weft::detail {
namespace {

/// Appends a row-major copy of the slot, in `target` or else in the arena.
SlotId append_copy(Schedule& schedule, SlotId source, BufferId target = none) {
  Step copy = schedule.copy_step(source, row_major_strides(schedule.slots[source].array.sizes), {});
  const SlotId result = copy.outputs[0];
  if (target == none) {
    schedule.allocate(result, schedule.device_of(source));
  } else {
    schedule.slots[result].buffer = target;
  }
  schedule.steps.push_back(std::move(copy));
  return result;
}

void place_outputs(Schedule& schedule) {
  for (int64_t k = 0; k < std::ssize(schedule.results); ++k) {
    SlotId& result = schedule.results[k];
    if (!schedule.fills_own_buffer(result)) result = append_copy(schedule, result);
    Buffer& buffer = schedule.buffers[schedule.slots[result].buffer];
    buffer.kind = Buffer::Kind::output;
    buffer.position = k;
  }
}

/// Moves the steps that cannot fail, and whose results only parameters take, to the end. Returns where they start.
int64_t move_final_steps_last(Schedule& schedule) {
  const std::vector<int64_t> last_reader = schedule.last_readers();
  const auto must_stay = [&](const Step& step) {
    return step.when != Step::When::each_run || step.traits().may_overwrite == nullptr ||
           std::ranges::any_of(step.outputs, [&](SlotId output) {
             const BufferId buffer = schedule.slots[output].buffer;
             return last_reader[buffer] != none || schedule.buffers[buffer].kind != Buffer::Kind::arena;
           });
  };
  return std::stable_partition(schedule.steps.begin(), schedule.steps.end(), must_stay) - schedule.steps.begin();
}

/// Lets final steps write straight into parameters, and removes those writes from the list.
void write_in_place(Schedule& schedule) {
  const int64_t first_final = move_final_steps_last(schedule);
  const std::vector<int64_t> last_reader = schedule.last_readers();
  std::vector<std::vector<size_t>> writes_from(schedule.buffers.size());
  for (size_t w = 0; w < schedule.writes.size(); ++w) {
    writes_from[schedule.slots[schedule.writes[w].value].buffer].push_back(w);
  }
  for (int64_t s = first_final; s < std::ssize(schedule.steps); ++s) {
    const Step& step = schedule.steps[s];
    for (size_t k = 0; k < step.outputs.size(); ++k) {
      Slot& output = schedule.slots[step.outputs[k]];
      if (writes_from[output.buffer].size() != 1) continue;
      Schedule::Write& write = schedule.writes[writes_from[output.buffer][0]];
      if (schedule.fills_own_buffer(write.value) && last_reader[write.target] <= s &&
          schedule.may_write_over(step, k, write.target)) {
        output.buffer = schedule.slots[write.value].buffer = write.target;
        write.value = none;
      }
    }
  }
  std::erase_if(schedule.writes, [](const Schedule::Write& write) { return write.value == none; });
}

/// Lets steps that change a part of a parameter do so where it lies, if nothing reads its old value later.
void patch_in_place(Schedule& schedule) {
  const std::vector<int64_t> last_reader = schedule.last_readers();
  std::erase_if(schedule.writes, [&](const Schedule::Write& write) {
    if (last_reader[write.target] == none || last_reader[write.target] == std::ssize(schedule.steps)) return false;
    const Step& step = schedule.steps[last_reader[write.target]];
    const BufferId value = schedule.slots[write.value].buffer;
    const auto is_target = [&](SlotId input) { return schedule.slots[input].buffer == write.target; };
    const bool patches = step.traits().patches && schedule.slots[step.outputs[0]].buffer == value &&
                         schedule.fills_own_buffer(write.value) && is_target(step.inputs[0]) &&
                         std::ranges::count_if(step.inputs, is_target) == 1;
    if (patches) schedule.buffers[value] = schedule.buffers[write.target];
    return patches;
  });
}

/// Moves the downloads that only the caller waits for to the end, so that they split no run of a device's kernels.
void download_results_last(Schedule& schedule) {
  const std::vector<int64_t> last_reader = schedule.last_readers();
  std::stable_partition(schedule.steps.begin(), schedule.steps.end(), [&](const Step& step) {
    return step.when != Step::When::each_run || !is_download(step) ||
           last_reader[schedule.slots[step.outputs[0]].buffer] != none;
  });
}

}  // namespace

void place_results(Schedule& schedule, const Optimizations& optimizations) {
  place_outputs(schedule);
  // A value that is a parameter's own memory is saved first: two parameters may be swapped.
  for (Schedule::Write& write : schedule.writes) {
    if (schedule.buffers[schedule.slots[write.value].buffer].kind == Buffer::Kind::parameter) {
      write.value = append_copy(schedule, write.value);
    }
  }
  if (optimizations.in_place) {
    write_in_place(schedule);
    patch_in_place(schedule);
  }
  for (const Schedule::Write& write : schedule.writes) append_copy(schedule, write.value, write.target);
  if (!schedule.devices().empty()) download_results_last(schedule);
}

}  // namespace weft::detail
