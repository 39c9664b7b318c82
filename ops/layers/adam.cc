#include "weft/ops/layers/adam.h"

#include "weft/ops/builtin.h"

namespace weft::detail {

void AdamStep::fields(Fields& f) {
  f("beta1", beta1);
  f("beta2", beta2);
  f("epsilon", epsilon);
}

std::vector<TensorType> AdamStep::infer(const InputTypes& inputs) const {
  const TensorType& weight = *inputs[0];
  require_kind(weight, inexacts);
  for (size_t i = 1; i < 4; ++i) require_type("each moment, and the gradient,", inputs[i], weight);
  for (size_t i = 4; i < 6; ++i) require_type("each factor", inputs[i], {real_dtype(weight.dtype), {}});
  return {weight, weight, weight};
}

Values AdamStep::decompose(const Values& inputs) const {
  const Value &weight = inputs[0], &gradient = inputs[3], &step_size = inputs[4], &correction = inputs[5];
  if (is_complex(weight.dtype())) {
    // The two parts of a complex number are parameters of their own.
    Values reals = inputs, imaginaries = inputs;
    for (size_t i = 0; i < 4; ++i) {
      reals[i] = real(inputs[i]);
      imaginaries[i] = imag(inputs[i]);
    }
    const Values a = apply_all(*this, reals), b = apply_all(*this, imaginaries);
    return {complex(a[0], b[0]), complex(a[1], b[1]), complex(a[2], b[2])};
  }
  const Value mean = beta1 * inputs[1] + (1 - beta1) * gradient;
  const Value square = beta2 * inputs[2] + (1 - beta2) * gradient * gradient;
  return {weight - step_size * mean / (sqrt(square) * correction + epsilon), mean, square};
}

void register_adam_ops(OpRegistry& ops) { ops.add<AdamStep>(); }

}  // namespace weft::detail
