#include "weft/backends/movement.h"

#include <cstring>
#include <map>

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/cuts.h"
#include "weft/backends/cpu/kernels/strided_copy.h"
#include "weft/ops/checks.h"
#include "weft/ops/shape/concat_op.h"
#include "weft/ops/shape/slice_op.h"

namespace weft::detail::cpu {
namespace {

Launch prepare_movement(const Movement& movement, const KernelSetup& setup) {
  struct Part {
    StridedCopy copy;
    size_t input;
    int64_t to, from;
  };
  const int64_t bytes = size_of(setup.outputs[0].dtype);
  std::vector<Part> parts;
  for (const Move& move : movement.moves) {
    if (product(move.sizes) == 0) continue;
    parts.push_back({{move.sizes, move.to.strides, move.from.strides, bytes, setup.threads},
                     move.input,
                     move.to.offset * bytes,
                     move.from.offset * bytes});
  }
  const int64_t zeroed = movement.zeroes_first ? setup.outputs[0].count() * bytes : 0;
  return [parts, zeroed](const KernelCall& call) {
    if (zeroed > 0) std::memset(call.output(), 0, zeroed);
    for (const Part& part : parts) part.copy(call.output() + part.to, call.input(part.input) + part.from);
  };
}

/// Along the axes of both shapes that have equally many elements before them.
std::vector<Cut> reshape_cuts(const KernelSetup& setup) {
  const Sizes &from = setup.inputs.back().sizes, &to = setup.outputs[0].sizes;
  std::vector<Cut> cuts;
  for (int64_t a = 0; a < std::ssize(from); ++a) {
    for (int64_t b = 0; b < std::ssize(to); ++b) {
      if (product(Sizes(from.begin(), from.begin() + a)) != product(Sizes(to.begin(), to.begin() + b))) continue;
      cuts.push_back({Axes(setup.inputs.size(), Cut::whole), Axes(setup.outputs.size(), Cut::whole)});
      cuts.back().outputs[0] = b;
      cuts.back().inputs.back() = a;
    }
  }
  return cuts;
}

std::vector<Cut> concat_cuts(const KernelSetup& setup) {
  std::vector<Cut> cuts = elementwise_cuts(setup);
  cuts.erase(cuts.begin() + normalize_axis(setup.op.get<Concat>().axis, type_of(setup.outputs[0])));
  return cuts;
}

std::vector<Cut> slice_grad_cuts(const KernelSetup& setup) {
  const auto& slicing = setup.op.get<Slicing>();
  const TensorType x = type_of(setup.outputs[0]);
  const std::vector<bool> sliced = axis_mask(slicing.axes, x), decreased = axis_mask(slicing.decrease_axis, x);
  std::vector<Cut> cuts;
  for (int64_t axis = 0, dout_axis = 0; axis < x.rank(); dout_axis += decreased[axis++] ? 0 : 1) {
    if (!sliced[axis] && !decreased[axis]) cuts.push_back({{axis, dout_axis}, {axis}});
  }
  return cuts;
}

std::vector<Cut> image_batch_cuts(const KernelSetup& setup) {
  return setup.outputs[0].sizes.size() == 4 ? first_axis_cuts(setup) : std::vector<Cut>{};
}

}  // namespace

void register_movement_kernels(KernelTable& kernels) {
  const std::map<std::string, decltype(KernelTraits::cuts)> cuts{{"copy", elementwise_cuts},
                                                                 {"reshape", reshape_cuts},
                                                                 {"reshape_grad", reshape_cuts},
                                                                 {"flatten", reshape_cuts},
                                                                 {"flatten_with_xshape", reshape_cuts},
                                                                 {"flatten_grad", reshape_cuts},
                                                                 {"concat", concat_cuts},
                                                                 {"slice_grad", slice_grad_cuts},
                                                                 {"pixel_shuffle", image_batch_cuts},
                                                                 {"pixel_unshuffle", image_batch_cuts},
                                                                 {"pixel_shuffle_grad", image_batch_cuts}};
  for (MovementKernel kernel : movement_kernels()) {
    if (const auto found = cuts.find(kernel.name); found != cuts.end()) kernel.traits.cuts = found->second;
    const auto prepare = [plan = kernel.plan](KernelSetup& setup) { return prepare_movement(plan(setup), setup); };
    kernels.add(kernel.name, name, Layout::any, every_dtype(), {prepare, {}, kernel.traits});
  }
}

}  // namespace weft::detail::cpu
