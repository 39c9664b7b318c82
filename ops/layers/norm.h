// Normalisations. Each `scale` and `bias` is optional.
#pragma once

#include "weft/ops/operand.h"

namespace weft {

struct NormOptions {
  int64_t axis = -1;  ///< The first of the axes that are normalised. The scale and the bias have their shape.
  double epsilon = 1e-5;
};
/// Gives the last axes a mean of 0 and a variance of 1, then scales and shifts them.
Value layer_norm(const Operand& x, const Operand& scale = {}, const Operand& bias = {}, NormOptions options = {});
/// Gives the last axes a root mean square of 1, then scales them.
Value rms_norm(const Operand& x, const Operand& scale = {}, NormOptions options = {});

/// Normalises x, [batch, channels, ...], in `groups` equal groups of each sample's channels. Then it scales and shifts
/// each channel: `scale` and `bias` are [channels].
Value group_norm(const Operand& x, int64_t groups, const Operand& scale = {}, const Operand& bias = {},
                 double epsilon = 1e-5);

struct BatchNormOptions {
  bool training = true;  ///< Normalise by the batch's statistics. Otherwise by the running ones, which stay.
  double momentum = 0.1;
  double epsilon = 1e-5;
};
struct BatchNormResult {
  Value y;
  Value mean;      ///< The next running mean.
  Value variance;  ///< The next running variance, which is unbiased.
};
/// Normalises each channel of x, [batch, channels, ...]. The other inputs are [channels]. Training throws if a channel
/// has only one value. No gradient flows into or out of the running statistics.
BatchNormResult batch_norm(const Located& x, const Value& scale, const Value& bias, const Value& mean,
                           const Value& variance, BatchNormOptions options = {});

}  // namespace weft
