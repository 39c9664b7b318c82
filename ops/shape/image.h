#pragma once

#include <span>
#include <string_view>

#include "weft/core/graph/value.h"

namespace weft {

/// The order of an image batch's axes: batch, channels, height and width.
enum class DataFormat : uint8_t { nchw, nhwc };
/// The names of the enumerators, which let an op have one as an attribute.
std::span<const std::string_view> names_of(DataFormat);

/// One number for the height and one for the width. A single number serves both.
struct HeightWidth {
  HeightWidth(int64_t both) : height(both), width(both) {}
  HeightWidth(int64_t height, int64_t width) : height(height), width(width) {}

  int64_t height, width;
};

}  // namespace weft
