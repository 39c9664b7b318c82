#pragma once

// The ops that are loop nests, for every backend's kernels and for fusion. An access's source is the position of an
// input or an output.

#include <vector>

#include "weft/backends/loops/nest.h"
#include "weft/core/graph/origin.h"
#include "weft/core/kernel/kernel_table.h"

namespace weft::detail {

/// The op of a step that `fuse_nests` made. `space` has the sizes of the loops. Each other array is one access: it has
/// an axis for each loop, and then one for its row if it has one.
struct Fused {
  static constexpr auto signature = "fused(space: shape, inputs...) -> outputs...";
  std::vector<Term> terms;
  std::vector<Origin> sites;

  std::vector<TensorType> infer(const InputTypes& /*inputs*/) const { fail("it exists only in plans"); }
};

/// Of `gather` and `take_along_axis`.
Nest gather_nest(const KernelSetup& setup);

/// Of `index_add`, `index_max` and `add_along_axis`.
Nest scatter_nest(const KernelSetup& setup);

/// What any backend's kernel for an elementwise op tells the planner.
KernelTraits elementwise_traits(ScalarOp op, DType dtype);

/// A kernel, but for the backend's way to run a nest.
struct NestKernelDef {
  std::string name;
  std::vector<DType> dtypes;
  KernelTraits traits;
  decltype(Kernel::decline) decline{};
};

/// Those of the ops that are not rows of the table of scalar ops. A fused step that can fail has the kernel
/// "fused_with_checks".
std::vector<NestKernelDef> nest_kernels();

}  // namespace weft::detail
