// What the source of each family of ops needs: the other ops, the checks, and the registry.
#pragma once

#include "weft/core/graph/node.h"
#include "weft/core/graph/op/op_registry.h"
#include "weft/ops/checks.h"
#include "weft/ops/ops.h"

namespace weft::detail {

/// An input of the node that computes x.
inline Value input_of(const Value& x, size_t position) {
  return Access::value(x.graph(), producer(x).inputs[position]);
}

/// Every built-in op.
const OpRegistry& builtin_ops();

void register_activation_ops(OpRegistry& ops);
void register_adam_ops(OpRegistry& ops);
void register_attention_ops(OpRegistry& ops);
void register_binary_ops(OpRegistry& ops);
void register_broadcast_ops(OpRegistry& ops);
void register_concat_ops(OpRegistry& ops);
void register_constant_ops(OpRegistry& ops);
void register_conv_ops(OpRegistry& ops);
void register_cumulative_ops(OpRegistry& ops);
void register_gather_ops(OpRegistry& ops);
void register_literal_ops(OpRegistry& ops);
void register_logic_ops(OpRegistry& ops);
void register_loss_ops(OpRegistry& ops);
void register_matmul_ops(OpRegistry& ops);
void register_norm_ops(OpRegistry& ops);
void register_pad_ops(OpRegistry& ops);
void register_pixel_shuffle_ops(OpRegistry& ops);
void register_pool_ops(OpRegistry& ops);
void register_random_ops(OpRegistry& ops);
void register_reduce_ops(OpRegistry& ops);
void register_reshape_ops(OpRegistry& ops);
void register_resize_ops(OpRegistry& ops);
void register_slice_ops(OpRegistry& ops);
void register_softmax_ops(OpRegistry& ops);
void register_solve_ops(OpRegistry& ops);
void register_subtract_ops(OpRegistry& ops);
void register_transpose_ops(OpRegistry& ops);
void register_unary_ops(OpRegistry& ops);

}  // namespace weft::detail
