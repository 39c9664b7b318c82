#include <algorithm>

#include "weft/ops/builtin.h"
#include "weft/ops/shape/broadcast_op.h"

namespace weft {
namespace detail {
namespace {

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
