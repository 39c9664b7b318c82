// Convolution and pooling of volumes, [batch, channels, depth, height, width]. They are those of images, with one more
// axis. The batch axis may be left out.
#pragma once

#include "weft/ops/operand.h"

namespace weft {

/// One number for each axis of a volume. A single number serves all three.
struct DepthHeightWidth {
  DepthHeightWidth(int64_t all) : numbers{all, all, all} {}
  DepthHeightWidth(int64_t depth, int64_t height, int64_t width) : numbers{depth, height, width} {}

  Sizes numbers;
};

struct Conv3dOptions {
  DepthHeightWidth stride = 1;
  DepthHeightWidth padding = 0;
  DepthHeightWidth output_padding = 0;  ///< Only for the transpose.
  DepthHeightWidth dilation = 1;
  int64_t groups = 1;
};

/// Convolves x with a weight of [out, in / groups, depth, height, width], and adds the optional bias of [out].
Value conv3d(const Operand& x, const Operand& weight, const Operand& bias = {}, const Conv3dOptions& options = {});
/// The gradient of `conv3d` with respect to its input. The weight is [in, out / groups, depth, height, width].
Value conv3d_transpose(const Operand& x, const Operand& weight, const Operand& bias = {},
                       const Conv3dOptions& options = {});

struct Pool3dOptions {
  std::optional<DepthHeightWidth> stride{};  ///< By default, the kernel size.
  DepthHeightWidth padding = 0;              ///< At most half the kernel size.
  DepthHeightWidth dilation = 1;             ///< Only for the largest element.
  bool ceil_mode = false;                    ///< Keep a last window that hangs over the edge.
  bool count_include_pad = true;             ///< Whether a mean counts the padding as elements of 0.
};

/// The largest element, or the mean, of each window.
Value max_pool3d(const Located& x, const DepthHeightWidth& kernel_size, const Pool3dOptions& options = {});
Value avg_pool3d(const Located& x, const DepthHeightWidth& kernel_size, const Pool3dOptions& options = {});

}  // namespace weft
