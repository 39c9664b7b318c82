// Convolutions of 3 x 3 by Winograd's minimal filtering, F(2 x 2, 3 x 3). An image is cut into overlapping patches of
// 4 x 4 pixels. Transformed, a patch and the weights each have 16 components, and 16 products give the 2 x 2 pixels
// that would take 36. Larger patches would save more, but their transforms lose a digit or two.
//
// The transforms subtract pixels from each other, and would make NaN of an infinity or of a sum that overflows. So a
// block of patches that holds such numbers, or meets them in the weights, takes the direct formula.
#pragma once

#include "weft/core/plan/schedule.h"

namespace weft::detail::cpu {

/// Replaces the convolutions, and their gradients, that have enough channels and pixels to repay the transforms.
void use_winograd(Schedule& schedule, const PlanOptions& options);

inline constexpr int64_t patch_side = 4, patch_components = patch_side * patch_side;
/// A weight and its gradient have a matrix for each component, and then one for each tap, for the direct formula.
inline constexpr int64_t taps = 9, weight_planes = patch_components + taps;

/// A weight's components, each a packed matrix from the source's channels to the result's. The taps follow as one
/// packed matrix, whose rows go by channel, and last a double: the `energy` of the weight.
struct WinogradWeight {
  static constexpr auto signature = "winograd_weight(weight) -> components";
  bool backward = false;  ///< For the gradient of the input, which goes from the weight's first axis to its second.

  void fields(Fields& f) { f("backward", backward); }
  TensorType infer(const InputTypes& /*inputs*/) const { fail("it exists only in plans"); }
};

/// The gradient of a weight, from that of its components, which are [16, in, out], and [in, 9, out] to add to it.
struct WinogradWeightGrad {
  static constexpr auto signature = "winograd_weight_grad(dcomponents) -> dweight";

  TensorType infer(const InputTypes& /*inputs*/) const { fail("it exists only in plans"); }
};

/// The padding follows from the sizes of x and y.
struct WinogradConv {
  static constexpr auto signature = "winograd_conv(x, components, bias?) -> y";

  TensorType infer(const InputTypes& /*inputs*/) const { fail("it exists only in plans"); }
};

struct WinogradConvGrad {
  static constexpr auto signature = "winograd_conv_grad(x, dout) -> dcomponents";

  TensorType infer(const InputTypes& /*inputs*/) const { fail("it exists only in plans"); }
};

void register_winograd_conv_kernels(KernelTable& kernels);
void register_winograd_weight_kernels(KernelTable& kernels);

}  // namespace weft::detail::cpu
