#include "weft/backends/cpu/passes/tiling.h"

#include <algorithm>
#include <unordered_set>

#include "weft/core/tensor/storage.h"

namespace weft::detail::cpu {
namespace {

// What a tile writes should stay in a core's second cache, unless the weights will sweep that anyway.
constexpr int64_t tile_bytes = 256 << 10;
// Less work than this for a thread does not repay waking it.
constexpr int64_t least_task_bytes = 96 << 10;
// With less than this to write, a step's time is its overhead, which every tile would pay again.
constexpr int64_t least_step_bytes = 512;
constexpr double most_imbalance = 1.15;

/// How many tiles a region should have: a multiple of the threads, or 1 if it is better left as it is.
int64_t tile_count(const Schedule& schedule, const Region& region, int threads) {
  int64_t steps = 0, cut_bytes = 0, shared_bytes = 0, most = region.units;
  std::unordered_set<BufferId> shared;
  const auto share = [&](SlotId id) {
    const BufferId buffer = schedule.slots[id].buffer;
    if (shared.insert(buffer).second) shared_bytes += schedule.buffers[buffer].bytes;
  };
  for (const auto& [position, cut] : region.members) {
    if (cut.outputs.empty()) continue;
    const Step& step = schedule.steps[position];
    ++steps;
    most = std::min(most, cut.most_tiles);
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.reads(i) && cut.inputs[i] == Cut::whole) share(step.inputs[i]);
    }
    for (size_t k = 0; k < step.outputs.size(); ++k) {
      if (Cut::is_sum(cut.outputs[k])) share(step.outputs[k]);
      if (cut.outputs[k] >= 0) cut_bytes += schedule.buffers[schedule.slots[step.outputs[k]].buffer].bytes;
    }
  }
  const auto longest_share = static_cast<double>(ceil_div(region.units, threads));
  if (steps < 2 || cut_bytes < std::max(least_task_bytes, steps * least_step_bytes) * threads ||
      longest_share * threads > most_imbalance * static_cast<double>(region.units)) {
    return 1;
  }
  const int64_t wanted = std::min(most, ceil_div(cut_bytes, std::max(tile_bytes, shared_bytes / 2)));
  const int64_t rounds = std::max<int64_t>(wanted / threads, 1);
  // Equal tiles need only one set of kernels.
  for (int64_t fewer = rounds; 2 * fewer > rounds; --fewer) {
    if (region.units % (fewer * threads) == 0) return fewer * threads;
  }
  return rounds * threads;
}

/// By buffer, whether something outside the region that writes it reads it.
std::vector<bool> escaping_buffers(const Schedule& schedule, const std::vector<Region>& regions) {
  std::vector<const Region*> writer(schedule.buffers.size());
  std::vector<bool> escapes(schedule.buffers.size());
  for (const Region& region : regions) {
    for (const Region::Member& member : region.members) {
      const Step& step = schedule.steps[member.step];
      if (step.when == Step::When::never) continue;
      for (size_t i = 0; i < step.inputs.size(); ++i) {
        const BufferId buffer = step.reads(i) ? schedule.slots[step.inputs[i]].buffer : none;
        if (buffer != none && writer[buffer] != &region) escapes[buffer] = true;
      }
      for (const SlotId output : step.outputs) writer[schedule.slots[output].buffer] = &region;
    }
  }
  for (const SlotId result : schedule.results) escapes[schedule.slots[result].buffer] = true;
  for (const Schedule::Write& write : schedule.writes) escapes[schedule.slots[write.value].buffer] = true;
  return escapes;
}

}  // namespace

void tile_steps(Schedule& schedule, const PlanOptions& options) {
  const auto is_worth_cutting = [&](const Step& step) {
    int64_t bytes = 0;
    for (const SlotId output : step.outputs) bytes += schedule.buffers[schedule.slots[output].buffer].bytes;
    return step.traits().cuts != nullptr && bytes >= least_step_bytes * options.threads;
  };
  if (std::ranges::none_of(schedule.steps, is_worth_cutting)) return;
  const std::vector<Region> regions = find_regions(schedule, options.threads);
  std::vector<int64_t> tiles;
  tiles.reserve(regions.size());
  for (const Region& region : regions)
    tiles.push_back(region.units > 1 ? tile_count(schedule, region, options.threads) : 1);
  if (std::ranges::count(tiles, 1) == std::ssize(tiles)) return;

  const std::vector<bool> escapes = escaping_buffers(schedule, regions);
  std::vector<Step> steps;
  for (size_t r = 0; r < regions.size(); ++r) {
    if (tiles[r] > 1) steps.push_back(tiled_step(schedule, regions[r], tiles[r], escapes, options.optimizations));
    std::vector<Step>& home = tiles[r] > 1 ? steps.back().parts : steps;
    for (const Region::Member& member : regions[r].members) home.push_back(std::move(schedule.steps[member.step]));
  }
  schedule.steps = std::move(steps);
}

}  // namespace weft::detail::cpu
