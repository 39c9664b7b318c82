// The first values of layers' parameters. Not public API.
#pragma once

#include <cmath>

#include "weft/ops/create/rng.h"

namespace weft::detail {

/// Uniform within 1 / sqrt(fan_in), which is PyTorch's default for most layers.
inline Parameter drawn_parameter(std::string name, const Sizes& sizes, double fan_in, const Rng& rng, DType dtype) {
  const double bound = fan_in > 0 ? 1 / std::sqrt(fan_in) : 0;
  return Parameter(rng.uniform(sizes, -bound, bound, dtype), std::move(name));
}

inline Parameter filled_parameter(std::string name, const Sizes& sizes, int number, DType dtype) {
  return Parameter(Tensor::full(dtype, sizes, number), std::move(name));
}

}  // namespace weft::detail
