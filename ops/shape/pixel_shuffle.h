#pragma once

#include "weft/ops/operand.h"
#include "weft/ops/shape/image.h"

namespace weft {

/// Trades channels for resolution. With r the factor, channel c*r*r + i*r + j at (h, w) goes to channel c at
/// (h*r + i, w*r + j).
Value pixel_shuffle(const Located& x, int64_t upscale_factor, DataFormat data_format = DataFormat::nchw);

/// The inverse of `pixel_shuffle`.
Value pixel_unshuffle(const Located& x, int64_t downscale_factor, DataFormat data_format = DataFormat::nchw);

namespace detail {

struct PixelRearrangement {
  static constexpr OpTraits traits{.exact = true};
  int64_t factor = 1;
  DataFormat format = DataFormat::nchw;

  void fields(Fields& f);
  TensorType shuffled(const TensorType& x) const;
  TensorType unshuffled(const TensorType& x) const;
};

}  // namespace detail
}  // namespace weft
