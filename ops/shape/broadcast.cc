#include "weft/ops/shape/broadcast.h"

#include "weft/ops/builtin.h"

namespace weft {
namespace detail {

void BroadcastTo::resolve(const TensorType& x) {
  for (size_t back = 1; back <= std::min(shape.size(), x.shape.size()); ++back) {
    if (shape[shape.size() - back] == -1) shape[shape.size() - back] = x.shape[x.shape.size() - back];
  }
}

TensorType BroadcastTo::infer(const TensorType& x) const {
  require(may_broadcast_to(x.shape, shape), "{} does not broadcast to {}", x, shape);
  return {x.dtype, shape};
}

Gradients BroadcastTo::gradient(const Backward& b) const { return {sum_to(b.dout(), b.input().shape())}; }

Value BroadcastTo::simplify(const Value& x) const { return x.shape() == shape ? x : Value(); }

namespace {

Shape with_rank(const Shape& shape, size_t rank) { return joined(Shape(rank - shape.size(), 1), shape); }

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
    return reshaped(axes.empty() ? x : wrapping_sum(x, axes, x.rank() == std::ssize(shape)), shape);
  }
};

struct Tile {
  static constexpr auto signature = "tile(x) -> y";
  static constexpr OpTraits traits{.exact = true};
  Shape repeats;

  void fields(Fields& f) { f.required("repeats", repeats); }
  TensorType infer(const TensorType& x) const {
    const size_t rank = std::max(repeats.size(), x.shape.size());
    TensorType y{x.dtype, with_rank(x.shape, rank)};
    const Shape counts = with_rank(repeats, rank);
    for (size_t axis = 0; axis < rank; ++axis) {
      require(counts[axis].may_reach(0), "the repeats {} include a negative one", repeats);
      y.shape[axis] = y.shape[axis] * counts[axis];
    }
    return y;
  }
  Value decompose(const Value& x) const {
    const size_t rank = std::max(repeats.size(), x.shape().size());
    const Shape sizes = with_rank(x.shape(), rank), counts = with_rank(repeats, rank);
    Shape single, repeated;
    for (size_t axis = 0; axis < rank; ++axis) {
      single = joined(single, counts[axis] == 1 ? Shape{sizes[axis]} : Shape{1, sizes[axis]});
      repeated = joined(repeated, counts[axis] == 1 ? Shape{sizes[axis]} : Shape{counts[axis], sizes[axis]});
    }
    return reshaped(broadcast_to(reshaped(x, single), repeated), infer(x.type()).shape);
  }
};

}  // namespace

void register_broadcast_ops(OpRegistry& ops) { ops.add<BroadcastTo, SumTo, Tile>(); }

}  // namespace detail

Value broadcast_to(const Located& x, const Shape& shape) {
  return x.shape() == shape ? Value(x) : apply_op(detail::BroadcastTo{shape}, {x}, x.where);
}

Value sum_to(const Located& x, const Shape& shape) {
  return x.shape() == shape ? Value(x) : apply_op(detail::SumTo{shape}, {x}, x.where);
}

Value tile(const Located& x, const Shape& repeats) { return apply_op(detail::Tile{repeats}, {x}, x.where); }

}  // namespace weft
