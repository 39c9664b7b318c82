#include "weft/ops/shape/pixel_shuffle.h"

#include "weft/ops/builtin.h"

namespace weft {
namespace detail {

void PixelRearrangement::fields(Fields& f) {
  f.required("upscale_factor", factor);
  f("data_format", format);
}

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

namespace {

struct PixelShuffleGrad : PixelRearrangement {
  static constexpr auto signature = "pixel_shuffle_grad(out_grad) -> dx";

  TensorType infer(const TensorType& out_grad) const { return unshuffled(out_grad); }
  Gradients gradient(const Backward& b) const { return {pixel_shuffle(b.dout(), factor, format)}; }
};

struct PixelShuffle : PixelRearrangement {
  static constexpr auto signature = "pixel_shuffle(x) -> y";

  TensorType infer(const TensorType& x) const { return shuffled(x); }
  Gradients gradient(const Backward& b) const { return {apply_op(PixelShuffleGrad{*this}, {b.dout()})}; }
};

struct PixelUnshuffle : PixelRearrangement {
  static constexpr auto signature = "pixel_unshuffle(x) -> y";

  void fields(Fields& f) {
    f.required("downscale_factor", factor);
    f("data_format", format);
  }
  TensorType infer(const TensorType& x) const { return unshuffled(x); }
  Gradients gradient(const Backward& b) const { return {pixel_shuffle(b.dout(), factor, format)}; }
};

}  // namespace

void register_pixel_shuffle_ops(OpRegistry& ops) { ops.add<PixelShuffle, PixelShuffleGrad, PixelUnshuffle>(); }

}  // namespace detail

Value pixel_shuffle(const Located& x, int64_t upscale_factor, DataFormat data_format) {
  return apply_op(detail::PixelShuffle{{upscale_factor, data_format}}, {x}, x.where);
}

Value pixel_unshuffle(const Located& x, int64_t downscale_factor, DataFormat data_format) {
  return apply_op(detail::PixelUnshuffle{{downscale_factor, data_format}}, {x}, x.where);
}

}  // namespace weft
