#include "weft/ops/builtin.h"

namespace weft::detail {

const OpRegistry& builtin_ops() {
  static const OpRegistry registry = [] {
    OpRegistry ops;
    register_activation_ops(ops);
    register_adam_ops(ops);
    register_attention_ops(ops);
    register_binary_ops(ops);
    register_broadcast_ops(ops);
    register_concat_ops(ops);
    register_constant_ops(ops);
    register_conv_ops(ops);
    register_cumulative_ops(ops);
    register_gather_ops(ops);
    register_literal_ops(ops);
    register_logic_ops(ops);
    register_loss_ops(ops);
    register_matmul_ops(ops);
    register_norm_ops(ops);
    register_pad_ops(ops);
    register_pixel_shuffle_ops(ops);
    register_pool_ops(ops);
    register_random_ops(ops);
    register_reduce_ops(ops);
    register_reshape_ops(ops);
    register_resize_ops(ops);
    register_slice_ops(ops);
    register_softmax_ops(ops);
    register_solve_ops(ops);
    register_subtract_ops(ops);
    register_transpose_ops(ops);
    register_unary_ops(ops);
    return ops;
  }();
  return registry;
}

}  // namespace weft::detail
