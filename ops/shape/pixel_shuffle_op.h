#pragma once

#include "weft/ops/rules.h"
#include "weft/ops/shape/image_op.h"

namespace weft::detail {

struct PixelRearrangement {
  static constexpr OpTraits traits{.exact = true};
  int64_t factor = 1;
  DataFormat format = DataFormat::nchw;

  void fields(Fields& f) {
    f.required("upscale_factor", factor);
    f("data_format", format);
  }
  TensorType shuffled(const TensorType& x) const;
  TensorType unshuffled(const TensorType& x) const;
  Values batch(const Batch& b) const { return batch_images(b); }
};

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

}  // namespace weft::detail
