#include "weft/nn/layers.h"

#include <cmath>

#include "weft/ops/linalg/matmul.h"

namespace weft::nn {
namespace {

/// Uniform within 1 / sqrt(fan_in).
Parameter drawn(const char* name, const Sizes& sizes, int64_t fan_in, const Rng& rng, DType dtype) {
  const double bound = fan_in > 0 ? 1 / std::sqrt(static_cast<double>(fan_in)) : 0;
  return Parameter(rng.uniform(sizes, -bound, bound, dtype), name);
}

Parameters defined_of(const Parameter& weight, const Parameter& bias) {
  return bias.defined() ? Parameters{weight, bias} : Parameters{weight};
}

}  // namespace

Linear::Linear(int64_t in, int64_t out, const Rng& rng, LinearOptions options)
    : weight(drawn("weight", {out, in}, in, rng, options.dtype)),
      bias(options.bias ? drawn("bias", {out}, in, rng, options.dtype) : Parameter()) {}

Value Linear::operator()(const Located& x) const { return linear(x, weight, bias); }

Parameters Linear::parameters() const { return defined_of(weight, bias); }

Conv2d::Conv2d(int64_t in, int64_t out, HeightWidth kernel_size, const Rng& rng, const Conv2dLayerOptions& options)
    : options_{options.stride, options.padding, options.dilation, options.groups, options.data_format} {
  require(options.groups > 0 && in % options.groups == 0 && out % options.groups == 0,
          "Conv2d: {} and {} channels do not form {} groups", in, out, options.groups);
  const int64_t fan_in = (Dim(in / options.groups) * kernel_size.height * kernel_size.width).value();
  weight =
      drawn("weight", {out, in / options.groups, kernel_size.height, kernel_size.width}, fan_in, rng, options.dtype);
  if (options.bias) bias = drawn("bias", {out}, fan_in, rng, options.dtype);
}

Value Conv2d::operator()(const Located& x) const { return conv2d(x, weight, bias, options_); }

Parameters Conv2d::parameters() const { return defined_of(weight, bias); }

}  // namespace weft::nn
