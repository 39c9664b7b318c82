#pragma once

#include "weft/ops/operand.h"

namespace weft {

struct GridSampleOptions {
  enum class Mode : uint8_t { linear, nearest, cubic };
  enum class Padding : uint8_t { zeros, border, reflection };

  Mode mode = Mode::linear;
  Padding padding_mode = Padding::zeros;  ///< What lies outside x.
  bool align_corners = false;             ///< -1 and 1 are the centres of the outer pixels, not their edges.
};

/// The names of the enumerators, which let an op have one as an attribute.
std::span<const std::string_view> names_of(GridSampleOptions::Mode);
std::span<const std::string_view> names_of(GridSampleOptions::Padding);

/// Reads x, which is [batch, channels, height, width], at the points of `grid`, which is [batch, rows, columns, 2] and
/// holds x before y, each from -1 to 1. The result is [batch, channels, rows, columns]. Lines and volumes work alike.
Value grid_sample(const Operand& x, const Operand& grid, GridSampleOptions options = {});

}  // namespace weft
