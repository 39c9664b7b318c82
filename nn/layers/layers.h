// The layers' options, and the names, layouts and first values of their parameters, are PyTorch's. A constructor draws
// those values from its Rng.
#pragma once

#include "weft/nn/module.h"
#include "weft/ops/layers/conv.h"

namespace weft::nn {

/// A module whose parameters are a weight and a bias.
class AffineModule : public Module {
 public:
  Parameter weight;
  Parameter bias;  ///< Undefined if the layer has none.

 protected:
  void members(Members& m) override;
};

struct LinearOptions {
  bool bias = true;
  DType dtype = f32;
};

/// Maps the last axis from `in` to `out` features. The weight is [out, in].
class Linear : public AffineModule {
 public:
  Linear(int64_t in, int64_t out, const Rng& rng, LinearOptions options = {});

  /// The op `linear`, from [..., in] to [..., out].
  Value operator()(const Located& x) const;
};

struct LoRAOptions {
  std::optional<double> alpha{};  ///< The result is scaled by `alpha / rank`. By default that is 1.
  DType dtype = f32;
};

/// A correction of low rank to a frozen linear map: `base(x) + lora(x)`. It starts at 0. Its names are PEFT's.
class LoRA : public Module {
 public:
  /// Throws unless the rank is positive.
  LoRA(int64_t in, int64_t out, int64_t rank, const Rng& rng, LoRAOptions options = {});
  /// From [..., in] to [..., out].
  Value operator()(const Located& x) const;

  Linear a, b;  ///< Without biases, from `in` to `rank` and on to `out`.

 protected:
  void members(Members& m) override {
    m("lora_A", a);
    m("lora_B", b);
  }

 private:
  double scale_;
};

struct Conv1dLayerOptions {
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;
  int64_t groups = 1;
  bool bias = true;
  DType dtype = f32;
};

/// Convolves [batch, in, length] into [batch, out, length]. The weight is [out, in / groups, kernel_size].
class Conv1d : public AffineModule {
 public:
  /// Throws unless `groups` divides both numbers of channels.
  Conv1d(int64_t in, int64_t out, int64_t kernel_size, const Rng& rng, const Conv1dLayerOptions& options = {});

  /// The op `conv1d`.
  Value operator()(const Located& x) const;

 private:
  Conv1dOptions options_;
};

struct Conv2dLayerOptions {
  HeightWidth stride = 1;
  HeightWidth padding = 0;
  HeightWidth dilation = 1;
  int64_t groups = 1;
  DataFormat data_format = DataFormat::nchw;
  bool bias = true;
  DType dtype = f32;
};

/// Convolves images of `in` channels into images of `out` channels. The weight is [out, in / groups, height, width].
class Conv2d : public AffineModule {
 public:
  /// Throws unless `groups` divides both numbers of channels.
  Conv2d(int64_t in, int64_t out, HeightWidth kernel_size, const Rng& rng, const Conv2dLayerOptions& options = {});

  /// The op `conv2d`, on [batch, in, height, width] unless the format is NHWC.
  Value operator()(const Located& x) const;

 private:
  Conv2dOptions options_;
};

struct ConvTranspose2dOptions {
  HeightWidth stride = 1;
  HeightWidth padding = 0;
  HeightWidth output_padding = 0;
  HeightWidth dilation = 1;
  int64_t groups = 1;
  DataFormat data_format = DataFormat::nchw;
  bool bias = true;
  DType dtype = f32;
};

/// The transpose of a Conv2d, which enlarges images by its stride. The weight is [in, out / groups, height, width].
class ConvTranspose2d : public AffineModule {
 public:
  /// Throws unless `groups` divides both numbers of channels.
  ConvTranspose2d(int64_t in, int64_t out, HeightWidth kernel_size, const Rng& rng,
                  const ConvTranspose2dOptions& options = {});

  /// The op `conv2d_transpose`, on [batch, in, height, width] unless the format is NHWC.
  Value operator()(const Located& x) const;

 private:
  Conv2dTransposeOptions options_;
};

struct EmbeddingOptions {
  /// An id whose vector starts as zeros and gets no gradient.
  std::optional<int64_t> padding_idx{};
  DType dtype = f32;
};

/// Looks up a vector for each id from 0 to `count` - 1.
class Embedding : public Module {
 public:
  /// The vectors start as normal draws. Throws if `padding_idx` is not an id.
  Embedding(int64_t count, int64_t width, const Rng& rng, EmbeddingOptions options = {});

  /// From int32 or int64 [...] to [..., width]. An id out of range is an error of the run.
  Value operator()(const Located& ids) const;

  Parameter weight;  ///< [count, width]

 protected:
  void members(Members& m) override { m("weight", weight); }

 private:
  std::optional<int64_t> padding_;
};

/// In training, zeroes each element with the given probability and scales the rest. In evaluation it does nothing.
class Dropout : public Module {
 public:
  /// Throws unless the probability is in [0, 1].
  Dropout(double probability, Rng rng);

  /// Each call, and each run, draws a new mask.
  Value operator()(const Located& x) const;

 protected:
  void members(Members& m) override { m("rng", rng_); }

 private:
  double probability_;
  Rng rng_;
};

}  // namespace weft::nn
