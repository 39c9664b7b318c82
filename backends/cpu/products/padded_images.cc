#include "weft/backends/cpu/products/padded_images.h"

#include <cstring>

#include "weft/core/tensor/storage.h"

namespace weft::detail::cpu {

PaddedImages::PaddedImages(const Array& images, Margins before, Margins after, int64_t chunk)
    : bytes_(size_of(images.dtype)) {
  const int64_t channels = images.sizes[1], height = images.sizes[2], width = images.sizes[3];
  const Sizes padded{chunk, channels, before[0] + height + after[0], before[1] + width + after[1]};
  check_limits({images.dtype, shape_of(padded)});
  strides_ = channels_last_strides(padded);
  image_bytes_ = channels * height * width * bytes_;
  corner_ = before[0] * strides_[2] + before[1] * strides_[3];
  rows_ = {height, width * channels, strides_[2], 1, width * channels, 1};
  const bool has_margins = padded[2] != height || padded[3] != width;
  scratch_bytes_ = has_margins ? round_up(product(padded) * bytes_, storage_alignment) : 0;
}

void PaddedImages::clear(std::byte* scratch) const { std::memset(scratch, 0, scratch_bytes_); }

const std::byte* PaddedImages::operator()(const std::byte* batch, Range images, std::byte* scratch) const {
  if (scratch_bytes_ == 0) return batch + images.begin * image_bytes_;
  for (int64_t n = 0; n < images.size(); ++n) {
    plane_copy(bytes_)(scratch + (n * strides_[0] + corner_) * bytes_, batch + (images.begin + n) * image_bytes_,
                       rows_);
  }
  return scratch;
}

}  // namespace weft::detail::cpu
