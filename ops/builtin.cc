#include "weft/ops/builtin.h"

namespace weft::detail {

std::vector<TensorType> types_built(const InputTypes& inputs, const std::function<Values(const Values&)>& build) {
  const Graph trial;
  const CallerScope unblamed(trial, Location{nullptr, 0});
  Values arguments;
  for (const TensorType* type : inputs)
    arguments.push_back(type != nullptr ? trial.input("", type->dtype, type->shape) : Value());
  std::vector<TensorType> types;
  for (const Value& result : build(arguments)) types.push_back(result.type());
  return types;
}

const OpRegistry& builtin_ops() {
  static const OpRegistry registry = [] {
    OpRegistry ops;
    for (AddsOps* add :
         {register_activation_ops, register_adam_ops,          register_attention_ops, register_binary_ops,
          register_broadcast_ops,  register_concat_ops,        register_constant_ops,  register_conv_ops,
          register_cumulative_ops, register_gather_ops,        register_literal_ops,   register_logic_ops,
          register_loss_ops,       register_matmul_ops,        register_norm_ops,      register_array_ops,
          register_einsum_ops,     register_factor_ops,        register_fourier_ops,   register_grid_sample_ops,
          register_special_ops,    register_volume_ops,        register_order_ops,     register_quantize_ops,
          register_pad_ops,        register_pixel_shuffle_ops, register_pool_ops,      register_random_ops,
          register_reduce_ops,     register_reshape_ops,       register_resize_ops,    register_slice_ops,
          register_softmax_ops,    register_solve_ops,         register_subtract_ops,  register_transpose_ops,
          register_unary_ops}) {
      add(ops);
    }
    for (const auto& [name, op] : ops.all()) op.signature().is_builtin = true;
    return ops;
  }();
  return registry;
}

}  // namespace weft::detail
