// Losses. The two operands of an elementwise loss must have one shape: broadcasting there is nearly always a mistake.
#pragma once

#include "weft/ops/operand.h"

namespace weft {

/// What becomes of the losses of the elements.
enum class LossReduction : uint8_t { mean, sum, none };
/// The names of the enumerators, which let an op have one as an attribute.
std::span<const std::string_view> names_of(LossReduction);

/// The squared difference of floats. Each loss is 0-D, or without a reduction has the shape of the target.
Value mse_loss(const Operand& x, const Operand& target, LossReduction reduction = LossReduction::mean);
/// The absolute difference.
Value l1_loss(const Operand& x, const Operand& target, LossReduction reduction = LossReduction::mean);
/// Half the squared difference up to `delta`, which must be positive, and linear from there.
Value huber_loss(const Operand& x, const Operand& target, LossReduction reduction = LossReduction::mean,
                 double delta = 1);
/// The binary cross-entropy of `sigmoid(logits)` against probabilities.
Value bce_with_logits(const Operand& logits, const Operand& target, LossReduction reduction = LossReduction::mean);

struct CrossEntropyOptions {
  LossReduction reduction = LossReduction::mean;
  int64_t ignore_index = -100;  ///< Targets with this value have no loss, and do not count in the mean.
  double label_smoothing = 0;   ///< The share of each target that is spread evenly over all classes.
};
/// The cross-entropy of `softmax(logits)`, [..., classes], against int32 or int64 class indices, [...]. An index that
/// is out of range, and not ignored, is an error of the run.
Value cross_entropy(const Operand& logits, const Operand& target, const CrossEntropyOptions& options = {});

}  // namespace weft
