// The forms that matrix products take in a plan for the cpu backend.
#pragma once

#include "weft/backends/cpu/cuts.h"
#include "weft/core/plan/schedule.h"
#include "weft/ops/linalg/matmul.h"

namespace weft::detail::cpu {

/// x * y + bias + addend. `panels`, if present, is the packed y, and is read in its place. y may be stored in a
/// narrower dtype, and int8 has `scales`.
struct Product : MatmulOptions {
  static constexpr auto signature = "product(x, y, bias?, addend?, panels?, scales?) -> z";
  enum Input { x, y, bias, addend, panels, scales, input_count };

  void fields(Fields& f) {
    f("transpose_x", transpose_x);
    f("transpose_y", transpose_y);
  }
  TensorType infer(const InputTypes& /*inputs*/) const { fail("it exists only in plans"); }
};

/// A matrix in the order that products read their right operand in.
struct Pack {
  static constexpr auto signature = "pack(y) -> panels";
  bool transpose = false;

  void fields(Fields& f) { f("transpose", transpose); }
  TensorType infer(const InputTypes& /*inputs*/) const { fail("it exists only in plans"); }
};

/// The sum of transpose(x) * y over pairs of matrices: the gradient of a weight that is used several times.
struct ProductSum {
  static constexpr auto signature = "product_sum(pairs...) -> z";

  TensorType infer(const InputTypes& /*inputs*/) const { fail("it exists only in plans"); }
};

/// Moves additions into the products that they read, has products read weights as they are stored, and packs the right
/// operands that repay it.
void regroup_products(Schedule& schedule, const PlanOptions& options);

/// Appends a step in which `op` packs `source` into `count` elements, and returns them. It folds if it can.
SlotId append_packing(Schedule& schedule, const PlanOptions& options, const Op& op, SlotId source, int64_t count,
                      const Origin& origin);

/// `KernelTraits::cuts` of the backend's own matmul, linear and product kernels, and of no others.
std::vector<Cut> product_cuts(const KernelSetup& setup);

/// Along the depth of products whose `z` is their sum. `depth` counts all their terms.
std::vector<Cut> depth_cuts(Axes inputs, int64_t depth, const Array& z, int threads);

/// A product with fewer rows, or less depth, spends more time on fetching its other operand than on arithmetic.
inline constexpr int64_t least_tile_rows = 64;
/// A matrix of up to this many elements costs little to pack, or to add up, once more for each tile.
inline constexpr int64_t small_matrix = 1 << 15;

}  // namespace weft::detail::cpu
