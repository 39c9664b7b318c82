// What the ops on images share.
#pragma once

#include <array>

#include "weft/ops/batch.h"
#include "weft/ops/shape/image.h"

namespace weft::detail {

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

/// The input of a node under `vmap` as one batch of all members' images.
Value images_of_all(const Batch& b, size_t input);

/// The `batch` rule of an op whose inputs are all images.
Values batch_images(const Batch& b);

}  // namespace weft::detail
