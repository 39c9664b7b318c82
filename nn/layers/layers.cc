#include "weft/nn/layers/layers.h"

#include "weft/nn/layers/initial.h"
#include "weft/ops/ops.h"

namespace weft::nn {
namespace {

/// The fan-in is the size of all of the weight's axes but the first.
template <class Options>
void draw(AffineModule& layer, const Sizes& sizes, int64_t out, const Rng& rng, const Options& options) {
  double fan_in = 1;
  for (size_t axis = 1; axis < sizes.size(); ++axis) fan_in *= static_cast<double>(sizes[axis]);
  layer.weight = detail::drawn_parameter("weight", sizes, fan_in, rng, options.dtype);
  if (options.bias) layer.bias = detail::drawn_parameter("bias", {out}, fan_in, rng, options.dtype);
}

void require_groups(const char* layer, int64_t in, int64_t out, int64_t groups) {
  require(groups > 0 && in % groups == 0 && out % groups == 0, "{}: {} and {} channels do not form {} groups", layer,
          in, out, groups);
}

}  // namespace

void AffineModule::members(Members& m) {
  m("weight", weight);
  m("bias", bias);
}

Linear::Linear(int64_t in, int64_t out, const Rng& rng, LinearOptions options) {
  draw(*this, {out, in}, out, rng, options);
}

Value Linear::operator()(const Located& x) const { return linear(x, weight, bias); }

LoRA::LoRA(int64_t in, int64_t out, int64_t rank, const Rng& rng, LoRAOptions options)
    : a(in, rank, rng, {false, options.dtype}),
      b(rank, out, rng, {false, options.dtype}),
      scale_(options.alpha ? *options.alpha / static_cast<double>(rank) : 1) {
  require(rank > 0, "LoRA: the rank must be positive, not {}", rank);
  b.weight.set(Tensor(options.dtype, {out, rank}));
}

Value LoRA::operator()(const Located& x) const {
  const CallerScope caller(x);
  return b(a(x) * scale_);
}

Conv1d::Conv1d(int64_t in, int64_t out, int64_t kernel_size, const Rng& rng, const Conv1dLayerOptions& options)
    : options_{options.stride, options.padding, options.dilation, options.groups} {
  require_groups("Conv1d", in, out, options.groups);
  draw(*this, {out, in / options.groups, kernel_size}, out, rng, options);
}

Value Conv1d::operator()(const Located& x) const { return conv1d(x, weight, bias, options_); }

Conv2d::Conv2d(int64_t in, int64_t out, HeightWidth kernel_size, const Rng& rng, const Conv2dLayerOptions& options)
    : options_{options.stride, options.padding, options.dilation, options.groups, options.data_format} {
  require_groups("Conv2d", in, out, options.groups);
  draw(*this, {out, in / options.groups, kernel_size.height, kernel_size.width}, out, rng, options);
}

Value Conv2d::operator()(const Located& x) const { return conv2d(x, weight, bias, options_); }

ConvTranspose2d::ConvTranspose2d(int64_t in, int64_t out, HeightWidth kernel_size, const Rng& rng,
                                 const ConvTranspose2dOptions& options)
    : options_{options.stride,   options.padding, options.output_padding,
               options.dilation, options.groups,  options.data_format} {
  require_groups("ConvTranspose2d", in, out, options.groups);
  draw(*this, {in, out / options.groups, kernel_size.height, kernel_size.width}, out, rng, options);
}

Value ConvTranspose2d::operator()(const Located& x) const { return conv2d_transpose(x, weight, bias, options_); }

Embedding::Embedding(int64_t count, int64_t width, const Rng& rng, EmbeddingOptions options) {
  Tensor vectors = rng.normal({count, width}, 0, 1, options.dtype);
  if (const std::optional<int64_t> id = options.padding_idx) {
    require(*id >= -count && *id < count, "Embedding: padding_idx {} is not among {} ids", *id, count);
    padding_ = (*id + count) % count;
    for (int64_t i = 0; i < width; ++i) vectors.set(*padding_ * width + i, 0);
  }
  weight = Parameter(std::move(vectors), "weight");
}

Value Embedding::operator()(const Located& ids) const {
  const CallerScope caller(ids);
  const Value vectors = embedding(ids, weight);
  return padding_ ? where(unsqueeze(ids == *padding_, {-1}), stop_gradient(vectors), vectors) : vectors;
}

Dropout::Dropout(double probability, Rng rng) : probability_(probability), rng_(std::move(rng)) {
  require(probability >= 0 && probability <= 1, "Dropout: the probability must be in [0, 1], not {}", probability);
}

Value Dropout::operator()(const Located& x) const {
  require_not_moved("Dropout");
  return training() ? dropout(x, probability_, rng_) : Value(x);
}

}  // namespace weft::nn
