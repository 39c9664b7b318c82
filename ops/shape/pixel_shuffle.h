#pragma once

#include "weft/ops/operand.h"
#include "weft/ops/shape/image.h"

namespace weft {

/// Trades channels for resolution. With r the factor, channel c*r*r + i*r + j at (h, w) goes to channel c at
/// (h*r + i, w*r + j). x is an image or a batch of images, whose channels must be a multiple of r*r.
Value pixel_shuffle(const Located& x, int64_t upscale_factor, DataFormat data_format = DataFormat::nchw);

/// The inverse of `pixel_shuffle`. The factor must divide the height and the width.
Value pixel_unshuffle(const Located& x, int64_t downscale_factor, DataFormat data_format = DataFormat::nchw);

}  // namespace weft
