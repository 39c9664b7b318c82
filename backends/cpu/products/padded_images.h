#pragma once

#include <array>

#include "weft/backends/cpu/kernels/strided_copy.h"
#include "weft/core/kernel/kernel.h"

namespace weft::detail::cpu {

/// A few images of a channels-last batch at a time, with margins of zeros, so that no window leaves them.
class PaddedImages {
 public:
  using Margins = std::array<int64_t, 2>;

  PaddedImages(const Array& images, Margins before, Margins after, int64_t chunk);

  /// Of the padded images, in the order n, c, h, w.
  const Strides& strides() const { return strides_; }
  int64_t scratch_bytes() const { return scratch_bytes_; }

  /// Zeroes the margins, which `operator()` leaves alone.
  void clear(std::byte* scratch) const;
  /// The padded form of at most `chunk` images. Without margins, that is the batch itself.
  const std::byte* operator()(const std::byte* batch, Range images, std::byte* scratch) const;

 private:
  Strides strides_;
  int64_t bytes_, image_bytes_, corner_, scratch_bytes_;
  Plane rows_;
};

}  // namespace weft::detail::cpu
