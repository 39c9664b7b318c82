// Adam's update of one parameter is an op, so that a backend can do it in one pass. Not public API.
#pragma once

#include "weft/core/graph/op/op.h"

namespace weft::detail {

/// `step_size` and `correction` are 0-D: the learning rate and the factor of the root of `square`, with Adam's bias
/// corrections in them.
struct AdamStep {
  static constexpr auto signature =
      "adam_step(weight, mean, square, gradient, step_size, correction) -> (next_weight, next_mean, next_square)";
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;

  void fields(Fields& f);
  std::vector<TensorType> infer(const InputTypes& inputs) const;
  Values decompose(const Values& inputs) const;
};

}  // namespace weft::detail
