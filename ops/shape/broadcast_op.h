#pragma once

#include <algorithm>

#include "weft/ops/reduce/reduce_op.h"

namespace weft::detail {

struct BroadcastTo {
  static constexpr auto signature = "broadcast_to(x) -> y";
  static constexpr OpTraits traits{.exact = true};
  Shape shape;

  void fields(Fields& f) { f.required("shape", shape); }
  void resolve(const TensorType& x) {
    for (size_t back = 1; back <= std::min(shape.size(), x.shape.size()); ++back) {
      if (shape[shape.size() - back] == -1) shape[shape.size() - back] = x.shape[x.shape.size() - back];
    }
  }
  TensorType infer(const TensorType& x) const {
    require(may_broadcast_to(x.shape, shape), "{} does not broadcast to {}", x, shape);
    return {x.dtype, shape};
  }
  Gradients gradient(const Backward& b) const { return {sum_to(b.dout(), b.input().shape())}; }
  Value simplify(const Value& x) const { return x.shape() == shape ? x : Value(); }
  Value batch(const Batch& b) const { return broadcast_to(b.padded(0, std::ssize(shape)), joined({b.size}, shape)); }
};

struct SumTo {
  static constexpr auto signature = "sum_to(x) -> y";
  Shape shape;

  void fields(Fields& f) { f.required("shape", shape); }
  TensorType infer(const TensorType& x) const {
    require(may_broadcast_to(shape, x.shape), "{} does not broadcast to {}", shape, x);
    return {x.dtype, shape};
  }
  Gradients gradient(const Backward& b) const { return {broadcast_to(b.dout(), b.input().shape())}; }
  // Whether a named size was broadcast is known only with real sizes, which is why this is an op with a rule.
  Value decompose(const Value& x) const {
    Axes axes = axis_range(0, x.rank());
    std::erase_if(axes, [&, target = with_rank(shape, x.rank())](int64_t axis) { return target[axis] == x.dim(axis); });
    return reshaped(axes.empty() ? x : apply_op(Sum{{{axes, x.rank() == std::ssize(shape)}}}, {x}), shape);
  }
  Value batch(const Batch& b) const {
    return b.result(sum_to(b.inputs[0], joined({b.size}, with_rank(shape, b.types[0]->rank()))));
  }
};

}  // namespace weft::detail
