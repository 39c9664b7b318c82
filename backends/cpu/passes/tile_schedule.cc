// Restates a region's steps for the arrays of one tile.
#include <unordered_map>
#include <unordered_set>

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/passes/tiling.h"
#include "weft/core/tensor/storage.h"

namespace weft::detail::cpu {
namespace {

/// The slots of the tiled step: one for each buffer that its parts read from outside, or write for others.
struct Arguments {
  std::vector<SlotId> inputs, outputs;
};

Arguments arguments_of(const Schedule& schedule, const Region& region, const std::vector<bool>& escapes) {
  Arguments arguments;
  std::unordered_set<BufferId> seen;
  for (const Region::Member& member : region.members) {
    const Step& step = schedule.steps[member.step];
    if (step.when == Step::When::never) continue;
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.reads(i) && seen.insert(schedule.slots[step.inputs[i]].buffer).second)
        arguments.inputs.push_back(step.inputs[i]);
    }
    for (const SlotId output : step.outputs) {
      seen.insert(schedule.slots[output].buffer);
      if (escapes[schedule.slots[output].buffer]) arguments.outputs.push_back(output);
    }
  }
  return arguments;
}

class TileScheduler {
 public:
  TileScheduler(const Schedule& whole, const Region& region, const Arguments& arguments, int64_t units)
      : whole_(whole), region_(region), tile_{units, {whole.table, whole.host, whole.machine_code}} {
    for (const auto* slots : {&arguments.inputs, &arguments.outputs}) {
      for (const SlotId id : *slots) {
        const auto position = static_cast<BufferId>(tile_.schedule.buffers.size());
        tile_.schedule.buffers.push_back({.kind = Buffer::Kind::input, .position = position});
        outer_[whole.slots[id].buffer] = {position, whole.slots[id].offset};
      }
    }
  }

  TileSchedule run(const Optimizations& optimizations) && {
    for (const auto& [position, cut] : region_.members) {
      if (whole_.steps[position].when != Step::When::never) add_step(whole_.steps[position], cut);
    }
    tile_.arena_bytes = plan_memory(tile_.schedule, optimizations).bytes;
    return std::move(tile_);
  }

 private:
  struct Outer {
    BufferId buffer;
    int64_t offset;  // Of the argument, in its buffer.
  };
  struct Inner {
    BufferId buffer;
    int64_t span;
  };

  int64_t shrunk(int64_t count) const { return count / region_.units * tile_.units; }

  Array tile_of(SlotId id, int64_t axis) const {
    Array array = whole_.slots[id].array;
    if (axis >= 0) array.sizes[axis] = shrunk(array.sizes[axis]);
    return array;
  }

  SlotId add_slot(Slot slot, int64_t advance = 0) {
    tile_.advances.resize(tile_.schedule.slots.size());
    tile_.advances.push_back(advance);
    return tile_.schedule.add_slot(std::move(slot));
  }

  /// A tile where it lies in an argument.
  SlotId outer_slot(SlotId id, int64_t axis) {
    const Slot& slot = whole_.slots[id];
    const Outer& outer = outer_.at(slot.buffer);
    const int64_t advance = axis >= 0 ? span_of(slot.array, axis) / region_.units : Cut::is_sum(axis) ? axis : 0;
    return add_slot({tile_of(id, axis), outer.buffer, slot.offset - outer.offset}, advance);
  }

  /// A tile in a buffer that holds only that tile, so that each span shrinks.
  SlotId inner_slot(SlotId id, int64_t axis) {
    const auto [buffer, span] = inner_.at(whole_.slots[id].buffer);
    Slot slot{tile_of(id, axis), buffer, whole_.slots[id].offset};
    if (axis < 0) return add_slot(std::move(slot));
    slot.offset = shrunk(slot.offset - slot.offset % span) + slot.offset % span;
    for (int64_t& stride : slot.array.strides) stride = stride % span == 0 ? shrunk(stride) : stride;
    return add_slot(std::move(slot));
  }

  SlotId input_slot(const Step& step, size_t input, int64_t axis) {
    const SlotId id = step.inputs[input];
    if (id == none) return none;
    if (!step.reads(input)) return add_slot({tile_of(id, axis)});
    return inner_.contains(whole_.slots[id].buffer) ? inner_slot(id, axis) : outer_slot(id, axis);
  }

  SlotId output_slot(SlotId id, int64_t axis) {
    const Slot& slot = whole_.slots[id];
    const int64_t span = axis >= 0 ? span_of(slot.array, axis) : slot.array.count();
    // Kernels write no gaps, so a tile that is scattered in its argument is copied there.
    if (outer_.contains(slot.buffer) && span == slot.array.count()) return outer_slot(id, axis);
    inner_[slot.buffer] = {tile_.schedule.add_buffer(slot.array.dtype, tile_of(id, axis).count(), false, nullptr),
                           span};
    return inner_slot(id, axis);
  }

  void add_step(const Step& step, const Cut& cut) {
    Step part = step;
    for (size_t i = 0; i < step.inputs.size(); ++i) part.inputs[i] = input_slot(step, i, cut.inputs[i]);
    for (size_t k = 0; k < step.outputs.size(); ++k) part.outputs[k] = output_slot(step.outputs[k], cut.outputs[k]);
    tile_.schedule.steps.push_back(part);
    for (size_t k = 0; k < step.outputs.size(); ++k) {
      const BufferId buffer = whole_.slots[step.outputs[k]].buffer;
      if (!outer_.contains(buffer) || !inner_.contains(buffer)) continue;
      Step copy = tile_.schedule.copy_step(part.outputs[k], {}, step.origin);
      copy.outputs = {outer_slot(step.outputs[k], cut.outputs[k])};
      tile_.schedule.steps.push_back(std::move(copy));
    }
  }

  const Schedule& whole_;
  const Region& region_;
  TileSchedule tile_;
  // By the whole schedule's buffer.
  std::unordered_map<BufferId, Outer> outer_;
  std::unordered_map<BufferId, Inner> inner_;
};

}  // namespace

Step tiled_step(Schedule& schedule, const Region& region, int64_t tiles, const std::vector<bool>& escapes,
                const Optimizations& optimizations) {
  const Arguments arguments = arguments_of(schedule, region, escapes);
  auto schedules = std::make_shared<std::vector<TileSchedule>>();
  for (int64_t units = region.units / tiles; units <= ceil_div(region.units, tiles); ++units) {
    schedules->push_back(TileScheduler(schedule, region, arguments, units).run(optimizations));
  }
  for (const Region::Member& member : region.members) {
    for (const SlotId output : schedule.steps[member.step].outputs) {
      const BufferId buffer = schedule.slots[output].buffer;
      if (!escapes[buffer]) schedule.buffers[buffer].kind = Buffer::Kind::inner;
    }
  }
  const Op op = Tiled{tiles, region.units, std::move(schedules)};
  const Step& first = schedule.steps[region.members[0].step];
  return {op, &schedule.table->at(op.name(), name, first.entry->key.dtype), arguments.inputs, arguments.outputs,
          first.origin};
}

}  // namespace weft::detail::cpu
