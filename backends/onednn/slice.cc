#include <algorithm>
#include <cstring>

#include "weft/backends/movement.h"
#include "weft/backends/onednn/primitive.h"
#include "weft/core/tensor/strides.h"
#include "weft/ops/shape/slice_op.h"

namespace weft::detail::onednn {
namespace {

/// Zeroes the result, and reorders the gradient into a sub-memory of it.
Launch prepare_slice_grad(KernelSetup& setup) {
  const Array& dx = setup.outputs[0];
  Sizes starts, counts;
  for (const Slicing::Range& range : setup.op.get<Slicing>().ranges(type_of(dx))) {
    starts.push_back(range.start.value());
    counts.push_back(range.count.value());
  }
  Sequence sequence(setup);
  if (product(counts) > 0) {
    // To oneDNN, no axes means no operand.
    const Descriptor whole = counts.empty() ? strided(dx.dtype, {1}, {1}) : strided(dx.dtype, dx.sizes, dx.strides);
    sequence.add_reorder(
        Sequence::input(1, counts.empty() ? whole : strided(dx.dtype, counts, row_major_strides(counts))),
        Sequence::output(counts.empty() ? whole : whole.submemory_desc(counts, starts)));
  }
  return [sequence, bytes = dx.count() * size_of(dx.dtype)](const KernelCall& call) mutable {
    std::memset(call.output(), 0, bytes);
    sequence(call);
  };
}

std::string unless_sub_memory(const Op& op, const InputTypes& inputs) {
  if (inputs[0]->rank() > DNNL_MAX_NDIMS) return "it has too many axes";
  const auto has_step = [](const Slicing::Range& range) { return range.step != 1; };
  return std::ranges::any_of(op.get<Slicing>().ranges(*inputs[0]), has_step) ? "a sub-memory has no steps" : "";
}

}  // namespace

void register_slice_kernels(KernelTable& kernels) {
  kernels.add("slice_grad", name, Layout::row_major, supported_dtypes(),
              {guarded(prepare_slice_grad), unless_sub_memory});
}

}  // namespace weft::detail::onednn
