#pragma once

#include <optional>

#include "weft/ops/operand.h"
#include "weft/ops/shape/image.h"

namespace weft {

struct MaxPoolOptions {
  std::optional<HeightWidth> stride{};  ///< By default, the kernel size.
  HeightWidth padding = 0;              ///< At most half the kernel size.
  HeightWidth dilation = 1;
  bool ceil_mode = false;  ///< Keep a last window that hangs over the edge.
  DataFormat data_format = DataFormat::nchw;
};
/// The largest element of each window of an image of floats, or of a batch of them. The windows lie as for `conv2d`,
/// and one must fit. NaN wins, and the first of equals takes the gradient.
Value max_pool2d(const Located& x, HeightWidth kernel_size, const MaxPoolOptions& options = {});

struct AvgPoolOptions {
  std::optional<HeightWidth> stride{};  ///< By default, the kernel size.
  HeightWidth padding = 0;              ///< At most half the kernel size.
  bool ceil_mode = false;               ///< Keep a last window that hangs over the edge.
  bool count_include_pad = true;        ///< Whether the padding counts as elements of 0.
  DataFormat data_format = DataFormat::nchw;
};
/// The mean of each window, with shapes as for `max_pool2d`.
Value avg_pool2d(const Located& x, HeightWidth kernel_size, const AvgPoolOptions& options = {});

}  // namespace weft
