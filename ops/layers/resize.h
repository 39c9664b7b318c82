// Ops that give NCHW images another height and width.
#pragma once

#include "weft/ops/operand.h"

namespace weft {

/// Averages windows that are spread evenly, so that the result has the size {height, width}.
Value adaptive_avg_pool2d(const Located& x, const Shape& output_size);

/// `nearest` rounds down.
enum class Interpolation : uint8_t { nearest, bilinear };
/// The names of the enumerators, which let an op have one as an attribute.
std::span<const std::string_view> names_of(Interpolation);

struct InterpolateOptions {
  Interpolation mode = Interpolation::nearest;
  bool align_corners = false;  ///< For `bilinear`: the corner pixels' centres stay in place, not the image's corners.
};
/// Resamples a batch of images of floats, which may not be empty, to the size {height, width}.
Value interpolate(const Located& x, const Shape& size, InterpolateOptions options = {});

}  // namespace weft
