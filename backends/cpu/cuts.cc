#include "weft/backends/cpu/cuts.h"

#include "weft/ops/elementwise/binary_op.h"

namespace weft::detail::cpu {

int64_t aligned_axis(const Array& operand, const Array& result, int64_t axis, int64_t first_axis) {
  const int64_t own = axis - first_axis;
  const bool spans = own >= 0 && own < std::ssize(operand.sizes) && operand.sizes[own] == result.sizes[axis];
  return spans ? own : Cut::whole;
}

int64_t aligned_axis(const Array& operand, const Array& result, int64_t axis) {
  return aligned_axis(operand, result, axis, std::ssize(result.sizes) - std::ssize(operand.sizes));
}

std::vector<Cut> elementwise_cuts(const KernelSetup& setup) {
  const Array& result = setup.outputs[0];
  const int64_t rank = std::ssize(result.sizes);
  const auto* given = setup.op.get_if<Aligned>();
  const Aligned alignment = given != nullptr ? *given : Aligned{};
  std::vector<Cut> cuts;
  for (int64_t axis = 0; axis < rank; ++axis) {
    Cut& cut = cuts.emplace_back(Cut{{}, Axes(setup.outputs.size(), axis)});
    for (const Array& input : setup.inputs) {
      cut.inputs.push_back(aligned_axis(input, result, axis, alignment.first_axis(std::ssize(input.sizes), rank)));
    }
  }
  return cuts;
}

std::vector<Cut> first_axis_cuts(const KernelSetup& setup) {
  return {{Axes(setup.inputs.size(), 0), Axes(setup.outputs.size(), 0)}};
}

std::vector<Cut> batch_cuts(Cut cut, const Array& images, int64_t least_tile_pixels) {
  cut.most_tiles = images.sizes[0] * images.sizes[2] * images.sizes[3] / least_tile_pixels;
  cut.leads = true;
  return cut.most_tiles > 1 ? std::vector{cut} : std::vector<Cut>{};
}

}  // namespace weft::detail::cpu
