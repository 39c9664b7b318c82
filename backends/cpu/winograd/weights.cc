// Between weights of 3 x 3 and their components. Here a patch is the taps of one source channel.
#include <algorithm>

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/products/gemm.h"
#include "weft/backends/cpu/winograd/winograd.h"
#include "weft/core/tensor/storage.h"

namespace weft::detail::cpu {
namespace {

/// Packs the taps of one panel at a time, and transforms them into that panel of each component.
Launch prepare_weight(KernelSetup& setup) {
  const Array& weight = setup.inputs[0];
  const bool backward = setup.op.get<WinogradWeight>().backward;
  const int64_t bytes = size_of(weight.dtype), source_axis = backward ? 0 : 1, result_axis = 1 - source_axis;
  const int64_t depth = weight.sizes[source_axis], columns = weight.sizes[result_axis];
  const int64_t component = packed_count(weight.dtype, depth, columns),
                panel = vector_product(weight.dtype).panel_width;
  const int64_t turn = backward ? -1 : 1, first_tap = backward ? 2 * (weight.strides[2] + weight.strides[3]) : 0;
  const RightMatrix matrix(
      weight.dtype,
      all_offsets({depth, 3, 3}, {weight.strides[source_axis], turn * weight.strides[2], turn * weight.strides[3]}),
      columns, weight.strides[result_axis]);
  const int64_t panels = ceil_div(columns, panel);
  const Team team(setup.threads, 4.0 * static_cast<double>(weight.count()), panels);

  return [=, transform = vector_patches(weight.dtype).weight,
          energy = vector_moves(weight.dtype).energy](const KernelCall& call) {
    std::byte* all_taps = call.output() + patch_components * component * bytes;
    team.run([&](int task) {
      const Range share = team.share(task, panels);
      for (int64_t first = share.begin * panel; first < share.end * panel; first += panel) {
        const int64_t width = std::min(panel, component / depth - first);
        std::byte* packed = all_taps + first * depth * taps * bytes;
        matrix.pack_block(packed, {call.input(0) + first_tap * bytes}, {0, depth * taps},
                          {first, std::min(first + panel, columns)});
        transform({call.output() + first * depth * bytes,
                   {.down = patch_side * component, .across = component, .next = width},
                   packed,
                   {.down = 3 * width, .across = width, .next = taps * width},
                   depth,
                   width});
      }
    });
    *reinterpret_cast<double*>(all_taps + taps * component * bytes) = energy(all_taps, taps * component);
  };
}

Launch prepare_weight_grad(KernelSetup& setup) {
  const Array& dweight = setup.outputs[0];
  const int64_t bytes = size_of(dweight.dtype), outs = dweight.sizes[0], ins = dweight.sizes[1];
  const StridedCopy transpose(dweight.sizes, dweight.strides, dense_strides(dweight.sizes, {1, 2, 3, 0}), bytes,
                              setup.threads);
  setup.scratch_bytes = dweight.count() * bytes;
  return [=, dtype = dweight.dtype, transform = vector_patches(dweight.dtype).weight_grad](const KernelCall& call) {
    transform({call.scratch(),
               {.down = 3 * outs, .across = outs, .next = taps * outs},
               call.input(0),
               {.down = patch_side * ins * outs, .across = ins * outs, .next = outs},
               ins,
               outs});
    add_elements(dtype, call.scratch(), call.input(0) + patch_components * ins * outs * bytes, taps * ins * outs);
    transpose(call.output(), call.scratch());
  };
}

}  // namespace

void register_winograd_weight_kernels(KernelTable& kernels) {
  kernels.add("winograd_weight", name, Layout::any, vector_dtypes(), {prepare_weight});
  kernels.add("winograd_weight_grad", name, Layout::row_major, vector_dtypes(), {prepare_weight_grad});
}

}  // namespace weft::detail::cpu
