// Takes a batch through a long stretch of steps a few rows at a time. A tile's values stay in its core's cache, and
// threads meet once for the whole stretch.
#pragma once

#include <memory>

#include "weft/backends/cpu/cuts.h"
#include "weft/core/plan/schedule.h"

namespace weft::detail::cpu {

/// Replaces each region that repays it with one "tiled" step. The schedule has its layouts.
void tile_steps(Schedule& schedule, const PlanOptions& options);

/// Steps that run one after another on each tile.
struct Region {
  struct Member {
    int64_t step;
    Cut cut;  ///< Empty for a step that never runs.
  };

  std::vector<Member> members;
  /// The most equal parts that all its cut axes divide into. A tile is a whole number of these units.
  int64_t units = 1;
};

/// All the steps in a valid order, as regions. A step that cannot be cut is a region of one unit.
std::vector<Region> find_regions(const Schedule& schedule, int threads);

/// The distance in memory that an axis covers. The elements of one tile lie at the same fraction of each such span.
inline int64_t span_of(const Array& array, int64_t axis) { return array.sizes[axis] * array.strides[axis]; }

/// A region's steps, for tiles of one size. The arena is a task's own. An `input` buffer is an argument of the tiled
/// step, whose outputs are numbered after its inputs.
struct TileSchedule {
  int64_t units;
  Schedule schedule;
  /// By slot: the elements from one unit to the next in an argument, or the cut of an output that is a sum.
  std::vector<int64_t> advances{};
  int64_t arena_bytes = 0;
};

/// The op of a step that `tile_steps` made.
struct Tiled {
  static constexpr auto signature = "tiled(inputs...) -> outputs...";
  int64_t tiles = 1, units = 1;
  /// The smaller tiles first. There are two sizes if the tiles do not divide the units.
  std::shared_ptr<const std::vector<TileSchedule>> schedules{};

  void fields(Fields& f) { f("tiles", tiles); }
  std::vector<TensorType> infer(const InputTypes& /*inputs*/) const { fail("it exists only in plans"); }
};

/// The step that runs a region in so many tiles. `escapes` tells, by buffer, whether others read what the region
/// writes.
Step tiled_step(Schedule& schedule, const Region& region, int64_t tiles, const std::vector<bool>& escapes,
                const Optimizations& optimizations);

}  // namespace weft::detail::cpu
