// What the source of each family of ops needs: the other ops, the checks, and the registry.
#pragma once

#include "weft/core/graph/node.h"
#include "weft/core/graph/op/op_registry.h"
#include "weft/ops/rules.h"

namespace weft::detail {

using V = const Value&;

/// An input of the node that computes x.
inline Value input_of(const Value& x, size_t position) {
  return Access::value(x.graph(), producer(x).inputs[position]);
}

/// The types of what `build` makes of inputs of these types.
std::vector<TensorType> types_built(const InputTypes& inputs, const std::function<Values(const Values&)>& build);

/// The base of an op whose decomposition is all that it needs: it checks the inputs, and gives the results' types.
template <class Self>
struct Composed {
  std::vector<TensorType> infer(const InputTypes& inputs) const {
    return types_built(inputs, [&](const Values& x) {
      return as_list(call_method(static_cast<const Self&>(*this), &Self::decompose, x));
    });
  }
};

/// Every built-in op.
const OpRegistry& builtin_ops();

/// Each source of ops adds its own.
using AddsOps = void(OpRegistry& ops);
AddsOps register_activation_ops, register_adam_ops, register_attention_ops, register_binary_ops, register_broadcast_ops,
    register_concat_ops, register_constant_ops, register_conv_ops, register_cumulative_ops, register_gather_ops,
    register_literal_ops, register_logic_ops, register_loss_ops, register_matmul_ops, register_norm_ops,
    register_array_ops, register_einsum_ops, register_factor_ops, register_fourier_ops, register_grid_sample_ops,
    register_special_ops, register_volume_ops, register_order_ops, register_quantize_ops, register_pad_ops,
    register_pixel_shuffle_ops, register_pool_ops, register_random_ops, register_reduce_ops, register_reshape_ops,
    register_resize_ops, register_slice_ops, register_softmax_ops, register_solve_ops, register_subtract_ops,
    register_transpose_ops, register_unary_ops;

}  // namespace weft::detail
