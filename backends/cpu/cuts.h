// How a kernel's work divides into tiles that need nothing from each other.
#pragma once

#include <limits>

#include "weft/core/kernel/kernel.h"

namespace weft::detail {

/// A tile is the same fraction of one axis of each array that is cut.
struct Cut {
  static constexpr int64_t whole = -1;   ///< Each tile reads all of the input. An output that is whole is empty.
  static constexpr int64_t summed = -2;  ///< The output, in float32 or float64, is the sum of the tiles' outputs.
  /// The same, and the kernel honours `KernelCall::accumulates`.
  static constexpr int64_t accumulated = -3;

  static bool is_sum(int64_t axis) { return axis == summed || axis == accumulated; }

  Axes inputs, outputs;
  /// With more tiles than this, the kernel would be slow on each.
  int64_t most_tiles = std::numeric_limits<int64_t>::max();
  /// Whether the step is worth cutting even if none of its inputs is made in tiles.
  bool leads = false;
};

namespace cpu {

/// Along any axis of the outputs. Inputs that are broadcast along it stay whole.
std::vector<Cut> elementwise_cuts(const KernelSetup& setup);

/// Along the first axis of every array.
std::vector<Cut> first_axis_cuts(const KernelSetup& setup);

/// `cut`, which is along the batch of `images` and leads, if they make several tiles of so many pixels.
std::vector<Cut> batch_cuts(Cut cut, const Array& images, int64_t least_tile_pixels);

/// The axis of `operand` that lies along `axis` of `result`, given that its own first axis lies along `first_axis`.
/// It is `Cut::whole` if the operand is absent or is broadcast there.
int64_t aligned_axis(const Array& operand, const Array& result, int64_t axis, int64_t first_axis);
/// The same, with the last axes aligned.
int64_t aligned_axis(const Array& operand, const Array& result, int64_t axis);

}  // namespace cpu
}  // namespace weft::detail
