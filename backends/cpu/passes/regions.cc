// Sorts steps into stages. Even stages run as they are, and odd ones in tiles. A step stays in the stage of its inputs
// if each of its tiles reads only what the same tile wrote.

#include <algorithm>
#include <map>
#include <numeric>

#include "weft/backends/cpu/passes/tiling.h"
#include "weft/ops/shape/reshape_op.h"

namespace weft::detail::cpu {
namespace {

/// Whether each tile of the slot, cut along `axis`, lies in the same tile of a buffer that is cut into such spans.
bool lines_up(const Slot& slot, int64_t axis, int64_t span) {
  const Array& array = slot.array;
  if (axis == Cut::whole || span == 0 || span_of(array, axis) != span) return false;
  int64_t reach = slot.offset % span;
  for (int64_t other = 0; other < std::ssize(array.sizes); ++other) {
    if (other == axis || array.sizes[other] == 1 || array.strides[other] % span == 0) continue;
    if (array.strides[other] < 0) return false;
    reach += (array.sizes[other] - 1) * array.strides[other];
  }
  return reach < array.strides[axis];
}

class RegionFinder {
 public:
  RegionFinder(const Schedule& schedule, int threads)
      : schedule_(schedule), threads_(threads), sources_(schedule.buffers.size()) {}

  std::vector<Region> run() && {
    for (const Step& step : schedule_.steps) {
      if (step.op.get_if<Fence>() != nullptr) first_stage_ = last_stage_ + last_stage_ % 2;
      step.when == Step::When::each_run ? place(step) : place_idle(step);
      last_stage_ = std::max(last_stage_, places_.back().stage);
    }
    // By stage, and then by the step that stands for the region.
    std::map<std::pair<int64_t, int64_t>, Region> regions;
    for (int64_t s = 0; s < std::ssize(places_); ++s) {
      Region& region = regions[{places_[s].stage, root(s)}];
      region.units = places_[root(s)].units;
      region.members.push_back({s, std::move(places_[s].cut)});
    }
    std::vector<Region> ordered;
    ordered.reserve(regions.size());
    for (auto& [key, region] : regions) ordered.push_back(std::move(region));
    return ordered;
  }

 private:
  struct Place {
    int64_t stage = 0;
    int64_t parent = none;  // A step of the same region, nearer to the one that stands for it.
    int64_t units = 1;      // Of the region, in the step that stands for it.
    Cut cut{};

    bool is_tiled() const { return stage % 2 == 1; }
  };

  /// How a buffer is written. Its span is 0 unless that happens tile by tile.
  struct Source {
    int64_t step = none, span = 0;
  };

  const Source& source_of(SlotId slot) const { return sources_[schedule_.slots[slot].buffer]; }

  int64_t root(int64_t step) {
    int64_t found = step;
    while (places_[found].parent != none) found = places_[found].parent;
    while (step != found) step = std::exchange(places_[step].parent, found);
    return found;
  }

  /// The steps that write the inputs, with the position of each input.
  std::vector<std::pair<size_t, int64_t>> writers_of(const Step& step) const {
    std::vector<std::pair<size_t, int64_t>> writers;
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.reads(i) && source_of(step.inputs[i]).step != none)
        writers.emplace_back(i, source_of(step.inputs[i]).step);
    }
    return writers;
  }

  /// A view goes with the step that writes its memory.
  void place_idle(const Step& step) {
    const int64_t writer = source_of(step.outputs[0]).step;
    places_.push_back(writer == none ? Place{} : Place{places_[writer].stage, writer});
  }

  void place(const Step& step) {
    const auto self = std::ssize(places_);
    const auto writers = writers_of(step);
    Place best{first_stage_};
    for (const auto& [input, writer] : writers) {
      best.stage = std::max(best.stage, places_[writer].stage + (places_[writer].is_tiled() ? 1 : 0));
    }
    for (Cut& cut : cuts_of(step)) {
      Place tiled = tiled_place(step, writers, std::move(cut));
      if (tiled.units >= std::max(threads_, 2) && (!best.is_tiled() || tiled.stage < best.stage))
        best = std::move(tiled);
    }
    const Place& chosen = places_.emplace_back(std::move(best));
    for (const auto& [input, writer] : writers) {
      if (chosen.is_tiled() && places_[writer].stage == chosen.stage && root(writer) != self)
        places_[root(writer)].parent = self;
    }
    for (size_t k = 0; k < step.outputs.size(); ++k) {
      const Slot& output = schedule_.slots[step.outputs[k]];
      const bool is_cut = chosen.is_tiled() && chosen.cut.outputs[k] >= 0;
      sources_[output.buffer] = {self, is_cut ? span_of(output.array, chosen.cut.outputs[k]) : 0};
    }
  }

  std::vector<Cut> cuts_of(const Step& step) const {
    if (step.traits().cuts == nullptr) return {};
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.reads(i) && schedule_.slots[step.inputs[i]].array.count() == 0) return {};
    }
    return step.traits().cuts(schedule_.setup_of(step, threads_));
  }

  /// Where the step would go with this cut. It has one unit if it gains nothing there.
  Place tiled_place(const Step& step, const std::vector<std::pair<size_t, int64_t>>& writers, Cut cut) {
    int64_t stage = first_stage_ + 1, units = 0;
    bool follows = false;
    for (const auto& [input, writer] : writers) {
      const SlotId slot = step.inputs[input];
      const bool same_tiles = lines_up(schedule_.slots[slot], cut.inputs[input], source_of(slot).span);
      follows = follows || same_tiles;
      stage = std::max(stage, places_[writer].stage + (same_tiles ? 0 : places_[writer].is_tiled() ? 2 : 1));
    }
    if (!follows && !cut.leads) return {};
    const auto divide = [&](const std::vector<SlotId>& slots, const Axes& axes) {
      for (size_t i = 0; i < slots.size(); ++i) {
        if (axes[i] >= 0) units = std::gcd(units, schedule_.slots[slots[i]].array.sizes[axes[i]]);
      }
    };
    divide(step.inputs, cut.inputs);
    divide(step.outputs, cut.outputs);
    for (const auto& [input, writer] : writers) {
      if (places_[writer].stage == stage) units = std::gcd(units, places_[root(writer)].units);
    }
    return {stage, none, units, std::move(cut)};
  }

  const Schedule& schedule_;
  int threads_;
  int64_t first_stage_ = 0, last_stage_ = 0;  // The first that a new step may take, and the last that any has.
  std::vector<Source> sources_;               // By buffer.
  std::vector<Place> places_;                 // By step.
};

}  // namespace

std::vector<Region> find_regions(const Schedule& schedule, int threads) {
  return RegionFinder(schedule, threads).run();
}

}  // namespace weft::detail::cpu
