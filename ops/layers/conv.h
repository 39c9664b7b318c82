// Convolutions, as PyTorch defines them: cross-correlations, whose weights keep one layout in both data formats.
// The batch axis of x may be left out.
#pragma once

#include "weft/ops/operand.h"
#include "weft/ops/shape/image.h"

namespace weft {

struct Conv1dOptions {
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;
  int64_t groups = 1;
};
/// Convolves x, [batch, in, length], with a weight of [out, in / groups, width], and adds the optional bias of [out].
/// The result is [batch, out, (length + 2 * padding - dilation * (width - 1) - 1) / stride + 1].
Value conv1d(const Operand& x, const Operand& weight, const Operand& bias = {}, const Conv1dOptions& options = {});

struct Conv2dOptions {
  HeightWidth stride = 1;
  HeightWidth padding = 0;
  HeightWidth dilation = 1;
  int64_t groups = 1;
  DataFormat data_format = DataFormat::nchw;
};
/// The same over the two axes of images, [batch, in, rows, columns]. The weight is [out, in / groups, height, width].
Value conv2d(const Operand& x, const Operand& weight, const Operand& bias = {}, const Conv2dOptions& options = {});

struct Conv2dTransposeOptions {
  HeightWidth stride = 1;
  HeightWidth padding = 0;
  HeightWidth output_padding = 0;
  HeightWidth dilation = 1;
  int64_t groups = 1;
  DataFormat data_format = DataFormat::nchw;
};
/// The gradient of `conv2d` with respect to its input, as a layer. The weight is [in, out / groups, height, width].
/// The result has (rows - 1) * stride - 2 * padding + dilation * (height - 1) + 1 + output_padding rows.
Value conv2d_transpose(const Operand& x, const Operand& weight, const Operand& bias = {},
                       const Conv2dTransposeOptions& options = {});

}  // namespace weft
