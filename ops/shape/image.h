#pragma once

#include <array>
#include <span>
#include <string_view>

#include "weft/core/graph/value.h"

namespace weft {

/// The order of an image batch's axes: batch, channels, height and width.
enum class DataFormat : uint8_t { nchw, nhwc };

/// The names of the enumerators, for `Fields`.
std::span<const std::string_view> names_of(DataFormat);

/// One number for the height and one for the width. A single number serves both.
struct HeightWidth {
  HeightWidth(int64_t both) : height(both), width(both) {}
  HeightWidth(int64_t height, int64_t width) : height(height), width(width) {}

  int64_t height, width;
};

namespace detail {

inline Sizes listed(HeightWidth pair) { return {pair.height, pair.width}; }

/// Makes an attribute one number for each of `axes` axes, each at least `least`. A single number serves all.
void resolve_per_axis(std::string_view name, Sizes& numbers, size_t axes, int64_t least);

/// The sizes n, c, h and w. An image without a batch axis has n = 1.
std::array<Dim, 4> image_dims(const TensorType& x, DataFormat format);
/// The type of an image that has the form of x and these sizes.
TensorType image_like(const TensorType& x, DataFormat format, const std::array<Dim, 4>& nchw);

inline bool is_nchw(const TensorType& x, DataFormat format) { return x.rank() == 4 && format == DataFormat::nchw; }
/// The image as an NCHW batch.
Value to_nchw(const Value& x, DataFormat format);
/// Undoes `to_nchw` for an image that had `rank` axes.
Value from_nchw(const Value& y, int64_t rank, DataFormat format);

}  // namespace detail
}  // namespace weft
