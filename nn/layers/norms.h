// Normalising layers. Their weights start as ones, and their biases as zeros.
#pragma once

#include "weft/nn/layers/layers.h"

namespace weft::nn {

struct NormLayerOptions {
  double epsilon = 1e-5;
  bool affine = true;  ///< Whether it has a weight and a bias.
  bool bias = true;
  DType dtype = f32;
};

/// Normalises the last axes, which have the given sizes.
class LayerNorm : public AffineModule {
 public:
  explicit LayerNorm(Sizes sizes, const NormLayerOptions& options = {});
  explicit LayerNorm(std::initializer_list<int64_t> sizes, const NormLayerOptions& options = {})
      : LayerNorm(Sizes(sizes), options) {}
  explicit LayerNorm(int64_t width, const NormLayerOptions& options = {}) : LayerNorm(Sizes{width}, options) {}

  /// The result has the type of x. Throws unless x ends in the sizes.
  Value operator()(const Located& x) const;

 private:
  Sizes sizes_;
  double epsilon_;
};

struct RMSNormOptions {
  /// By default, as in PyTorch, the machine epsilon of f64 for f64, and otherwise that of f32.
  std::optional<double> epsilon{};
  bool affine = true;  ///< Whether it has a weight.
  DType dtype = f32;
};

/// Scales the last axes, which have the given sizes, to a root mean square of 1. It has no bias.
class RMSNorm : public Module {
 public:
  explicit RMSNorm(Sizes sizes, const RMSNormOptions& options = {});
  explicit RMSNorm(std::initializer_list<int64_t> sizes, const RMSNormOptions& options = {})
      : RMSNorm(Sizes(sizes), options) {}
  explicit RMSNorm(int64_t width, const RMSNormOptions& options = {}) : RMSNorm(Sizes{width}, options) {}

  /// The result has the type of x. Throws unless x ends in the sizes.
  Value operator()(const Located& x) const;

  Parameter weight;

 protected:
  void members(Members& m) override { m("weight", weight); }

 private:
  Sizes sizes_;
  std::optional<double> epsilon_;
};

/// Normalises each sample of [batch, channels, ...] in groups of channels.
class GroupNorm : public AffineModule {
 public:
  /// Throws unless `groups` divides `channels`.
  GroupNorm(int64_t groups, int64_t channels, const NormLayerOptions& options = {});

  /// The result has the type of x.
  Value operator()(const Located& x) const;

 private:
  int64_t groups_;
  double epsilon_;
};

struct BatchNormLayerOptions {
  double epsilon = 1e-5;
  double momentum = 0.1;
  bool affine = true;  ///< Whether it has a weight and a bias.
  DType dtype = f32;
};

/// Normalises each channel of [batch, channels, ...]: PyTorch's BatchNorm1d, 2d and 3d. In training, each run of a
/// Program that uses it updates the running statistics, once for each call and in the order of the calls.
class BatchNorm : public AffineModule {
 public:
  /// Throws unless the momentum is in [0, 1].
  explicit BatchNorm(int64_t channels, const BatchNormLayerOptions& options = {});

  /// The result has the type of x. In training, one value for each channel is an error.
  Value operator()(const Located& x) const;

  Parameter running_mean, running_var, num_batches_tracked;  ///< [channels], [channels] and 0-D i64.

 protected:
  void members(Members& m) override;

 private:
  BatchNormLayerOptions options_;
};

}  // namespace weft::nn
