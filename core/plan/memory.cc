#include <algorithm>

#include "weft/core/plan/arena.h"
#include "weft/core/plan/schedule.h"

namespace weft::detail {
namespace {

/// An arena buffer that the step reads for the last time, and may write that output over.
BufferId overwritable(const Schedule& schedule, int64_t position, size_t output,
                      const std::vector<int64_t>& last_reader) {
  const Step& step = schedule.steps[position];
  const int64_t bytes = schedule.buffers[schedule.slots[step.outputs[output]].buffer].bytes;
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    if (!step.reads(i)) continue;
    const BufferId id = schedule.slots[step.inputs[i]].buffer;
    const Buffer& buffer = schedule.buffers[id];
    if (buffer.kind == Buffer::Kind::arena && last_reader[id] == position && buffer.bytes == bytes &&
        schedule.may_write_over(step, output, id)) {
      return id;
    }
  }
  return none;
}

}  // namespace

ArenaSize plan_memory(Schedule& schedule, const Optimizations& optimizations, const Device* device) {
  std::vector<int64_t> last_reader = schedule.last_readers();
  std::vector<int64_t> block_of(schedule.buffers.size(), none);
  std::vector<Lifetime> blocks;
  for (int64_t s = 0; s < std::ssize(schedule.steps); ++s) {
    const Step& step = schedule.steps[s];
    for (size_t k = 0; k < step.outputs.size() && step.when == Step::When::each_run; ++k) {
      const BufferId id = schedule.slots[step.outputs[k]].buffer;
      if (schedule.buffers[id].kind != Buffer::Kind::arena || schedule.buffers[id].device != device) continue;
      const BufferId reused = optimizations.in_place ? overwritable(schedule, s, k, last_reader) : none;
      if (reused != none) {
        block_of[id] = block_of[reused];
        last_reader[reused] = none;  // No other output may take it.
      } else {
        block_of[id] = std::ssize(blocks);
        blocks.push_back({schedule.buffers[id].bytes, s, s});
      }
      blocks[block_of[id]].last = std::max(s, last_reader[id]);
    }
  }

  const ArenaLayout layout = lay_out_arena(std::move(blocks));
  for (size_t id = 0; id < block_of.size(); ++id) {
    if (block_of[id] != none) schedule.buffers[id].position = layout.offsets[block_of[id]];
  }
  return {layout.bytes, layout.peak_live_bytes};
}

}  // namespace weft::detail
