// Layers own Parameters and belong to no graph. Their layouts and default initialisation are PyTorch's.
#pragma once

#include "weft/nn/module.h"
#include "weft/ops/create/rng.h"
#include "weft/ops/layers/conv.h"

namespace weft::nn {

struct LinearOptions {
  bool bias = true;
  DType dtype = f32;
};

/// Maps the last axis from `in` to `out` features.
class Linear {
 public:
  Linear(int64_t in, int64_t out, const Rng& rng, LinearOptions options = {});

  Value operator()(const Located& x) const;
  Parameters parameters() const;

  Parameter weight;  ///< [out, in]
  Parameter bias;    ///< [out], or undefined.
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

/// Convolves images of `in` channels into images of `out` channels.
class Conv2d {
 public:
  Conv2d(int64_t in, int64_t out, HeightWidth kernel_size, const Rng& rng, const Conv2dLayerOptions& options = {});

  Value operator()(const Located& x) const;
  Parameters parameters() const;

  Parameter weight;  ///< [out, in / groups, height, width]
  Parameter bias;    ///< [out], or undefined.

 private:
  Conv2dOptions options_;
};

}  // namespace weft::nn
