// What pooling and convolution share.
#pragma once

#include "weft/backends/device/kernel_source.h"

namespace weft::detail::device {

/// Declares the sizes of NCHW images, of the windows on them, and of the grid that the windows form. The tap (i, j) of
/// the window (p, q) lies at the row `p * stride_h - pad_h + i * dilation_h`, and likewise in the width.
template <class Attributes>
void declare_windows(KernelSource& source, const Attributes& op, const Sizes& image, const Sizes& grid, int64_t taps_h,
                     int64_t taps_w) {
  source.numbers({{"height", image[2]}, {"width", image[3]}, {"grid_h", grid[2]}, {"grid_w", grid[3]}});
  source.numbers({{"taps_h", taps_h}, {"taps_w", taps_w}, {"stride_h", op.stride[0]}, {"stride_w", op.stride[1]}});
  source.numbers({{"pad_h", op.padding[0]}, {"pad_w", op.padding[1]}});
  source.numbers({{"dilation_h", op.dilation[0]}, {"dilation_w", op.dilation[1]}});
}

/// Gives an item that is a window its `p`, `q` and `plane`, which counts images and channels.
inline constexpr const char* item_is_window =
    "const Index q = item % grid_w, p = item / grid_w % grid_h, plane = item / grid_w / grid_h;";
/// Gives an item that is a pixel its `h`, `w` and `plane`.
inline constexpr const char* item_is_pixel =
    "const Index w = item % width, h = item / width % height, plane = item / width / height;";

/// Opens a statement that runs for each tap (i, j) of the window (p, q) that lies on a pixel (row, column).
inline constexpr const char* for_each_tap =
    R"(for (Index i = 0, row = p * stride_h - pad_h; i < taps_h && row < height; ++i, row += dilation_h)
  for (Index j = 0, column = q * stride_w - pad_w; j < taps_w && column < width; ++j, column += dilation_w)
  if (row >= 0 && column >= 0))";

/// Opens a statement that runs for each window (p, q) whose tap (a, b) lies on the pixel (h, w).
inline constexpr const char* for_each_covering_window =
    R"(for (Index a = 0, up = h + pad_h; a < taps_h && up >= 0; ++a, up -= dilation_h)
  for (Index b = 0, left = w + pad_w; b < taps_w && left >= 0; ++b, left -= dilation_w)
  for (Index p = up / stride_h, q = left / stride_w, once = 1; once; once = 0)
  if (p * stride_h == up && q * stride_w == left && p < grid_h && q < grid_w))";

}  // namespace weft::detail::device
