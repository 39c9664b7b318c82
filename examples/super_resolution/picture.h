// Pictures as u8[channels, 1, height, width]: a batch of one grey image, or of a red, a green and a blue one.
#pragma once

#include <weft/weft.h>

namespace example {

/// Reads a PNG, JPEG, BMP or PNM file, without its transparency. One of more than `max_pixels` is refused.
weft::Tensor read_picture(const std::string& path, int64_t max_pixels);

void write_png(const std::string& path, const weft::Tensor& picture);

}  // namespace example
