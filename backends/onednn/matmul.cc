#include "weft/ops/linalg/matmul.h"

#include <algorithm>

#include "weft/backends/matrices.h"
#include "weft/backends/onednn/primitive.h"

namespace weft::detail::onednn {
namespace {

/// A row-major operand with `rank` axes, read transposed if asked. Axes of size 1 broadcast.
Descriptor matrices(DType dtype, Sizes sizes, size_t rank, bool transposed = false) {
  sizes.insert(sizes.begin(), rank - sizes.size(), 1);
  Strides strides = row_major_strides(sizes);
  if (transposed) {
    std::swap(sizes[rank - 2], sizes[rank - 1]);
    std::swap(strides[rank - 2], strides[rank - 1]);
  }
  return strided(dtype, sizes, strides);
}

Launch prepare_product(KernelSetup& setup) {
  const MatmulOptions options = transpositions_of(setup.op);
  Sizes x_sizes = setup.inputs[0].sizes, z_sizes = setup.outputs[0].sizes;
  const Array& y = setup.inputs[1];
  if (y.sizes.size() == 2 && !options.transpose_x) {
    // A batch that shares y is one product with more rows.
    for (Sizes* sizes : {&x_sizes, &z_sizes}) *sizes = {product(*sizes) / sizes->back(), sizes->back()};
  }
  const size_t rank = z_sizes.size();
  const bool has_bias = setup.inputs.size() > 2 && setup.inputs[2].present;
  const Descriptor left = matrices(y.dtype, x_sizes, rank, options.transpose_x);
  const Descriptor right = matrices(y.dtype, y.sizes, rank, options.transpose_y);
  const Descriptor bias = has_bias ? matrices(y.dtype, setup.inputs[2].sizes, rank) : Descriptor();
  const Descriptor result = matrices(y.dtype, z_sizes, rank);
  std::vector<std::pair<int, Sequence::Place>> arguments{{DNNL_ARG_SRC, Sequence::input(0, left)},
                                                         {DNNL_ARG_WEIGHTS, Sequence::input(1, right)},
                                                         {DNNL_ARG_DST, Sequence::output(result)}};
  if (has_bias) arguments.emplace_back(DNNL_ARG_BIAS, Sequence::input(2, bias));
  Sequence sequence(setup);
  sequence.add(describe<dnnl::matmul>()(left, right, bias, result), arguments);
  return sequence;
}

std::string unless_supported_product(const Op& op, const InputTypes& inputs) {
  if (std::max(inputs[0]->rank(), inputs[1]->rank()) > DNNL_MAX_NDIMS) return "an operand has too many axes";
  const std::string reason = unless_matrices(op, inputs);
  return reason.empty() ? unless_filled(op, inputs) : reason;
}

}  // namespace

void register_matmul_kernels(KernelTable& kernels) {
  for (const char* op : {"matmul", "linear"}) {
    kernels.add(op, name, Layout::row_major, supported_dtypes(),
                {guarded(prepare_product), unless_supported_product, {.worth_borrowing = repays}});
  }
}

}  // namespace weft::detail::onednn
