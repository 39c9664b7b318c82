#include "weft/ops/builtin.h"
#include "weft/ops/shape/pixel_shuffle_op.h"

namespace weft {
namespace detail {

TensorType PixelRearrangement::shuffled(const TensorType& x) const {
  require(factor > 0, "the factor must be positive, not {}", factor);
  const auto [n, c, h, w] = image_dims(x, format);
  const Dim block = Dim(factor) * factor;
  require(c.divisible_by(block), "the {} channels of {} are not a multiple of {}", c, x, block);
  return image_like(x, format, {n, c / block, h * factor, w * factor});
}

TensorType PixelRearrangement::unshuffled(const TensorType& x) const {
  require(factor > 0, "the factor must be positive, not {}", factor);
  const auto [n, c, h, w] = image_dims(x, format);
  require(h.divisible_by(factor) && w.divisible_by(factor), "the height and width of {} are not multiples of {}", x,
          factor);
  return image_like(x, format, {n, c * factor * factor, h / factor, w / factor});
}

void register_pixel_shuffle_ops(OpRegistry& ops) { ops.add<PixelShuffle, PixelShuffleGrad, PixelUnshuffle>(); }

}  // namespace detail

Value pixel_shuffle(const Located& x, int64_t upscale_factor, DataFormat data_format) {
  return apply_op(detail::PixelShuffle{{upscale_factor, data_format}}, {x}, x.where);
}

Value pixel_unshuffle(const Located& x, int64_t downscale_factor, DataFormat data_format) {
  return apply_op(detail::PixelUnshuffle{{downscale_factor, data_format}}, {x}, x.where);
}

}  // namespace weft
