#include <bit>

#include "weft/ops/builtin.h"
#include "weft/ops/index/order_op.h"

namespace weft {
namespace detail {
namespace {

std::vector<TensorType> sorted_types(const Argsort& op, const TensorType& x) {
  return {{x.dtype, op.infer(x).shape}, op.infer(x)};
}

Values sorted_by(const Argsort& op, const Value& x) {
  const Value indices = apply_op(op, {x});
  return {take_along_axis(x, indices, op.axis), indices};
}

struct Sort {
  static constexpr auto signature = "sort(x) -> (values, indices)";
  int64_t axis = -1;
  bool descending = false;

  void fields(Fields& f) {
    f("axis", axis);
    f("descending", descending);
  }
  std::vector<TensorType> infer(const TensorType& x) const { return sorted_types({axis, descending, x.dim(axis)}, x); }
  Values decompose(const Value& x) const { return sorted_by({axis, descending, x.dim(axis)}, x); }
};

struct TopK {
  static constexpr auto signature = "topk(x) -> (values, indices)";
  Dim k;
  int64_t axis = -1;
  bool largest = true;

  void fields(Fields& f) {
    f.required("k", k);
    f("axis", axis);
    f("largest", largest);
  }
  std::vector<TensorType> infer(const TensorType& x) const { return sorted_types({axis, largest, k}, x); }
  Values decompose(const Value& x) const { return sorted_by({axis, largest, k}, x); }
};

struct SearchSorted {
  static constexpr auto signature = "searchsorted(edges: constant, x: constant) -> indices";
  bool right = false;

  void fields(Fields& f) { f("right", right); }
  TensorType infer(const TensorType& edges, const TensorType& x) const {
    require_kind(x, reals);
    require_same_dtype(x, &edges);
    require(edges.rank() == 1, "the edges must be 1-D, not {}", edges);
    return {i64, x.shape};
  }
  /// By bisection, unless the number of edges is a named size.
  Value decompose(const Value& edges, const Value& x) const {
    const auto precedes = [&](const Value& edge, const Value& of) {
      return right ? edge <= of || isnan(of) : edge < of || (isnan(of) && !isnan(edge));
    };
    const Dim count = edges.dim(0);
    if (!count.is_constant()) return sum(precedes(edges, unsqueeze(x, {-1})), -1);
    Value found = zeros(x.graph(), x.shape(), i64);
    for (auto step = static_cast<int64_t>(std::bit_floor<uint64_t>(count.value())); step > 0; step /= 2) {
      const Value further = minimum(found + step, count);
      found = where(precedes(gather(edges, further - 1), x), further, found);
    }
    return found;
  }
};

}  // namespace

void register_order_ops(OpRegistry& ops) { ops.add<Argsort, Sort, TopK, SearchSorted>(); }

}  // namespace detail

Sorted sort(const Located& x, int64_t axis, bool descending) {
  const Values results = apply_all(detail::Sort{axis, descending}, {x}, x.where);
  return {results[0], results[1]};
}

Sorted topk(const Located& x, const Dim& k, int64_t axis, bool largest) {
  const Values results = apply_all(detail::TopK{k, axis, largest}, {x}, x.where);
  return {results[0], results[1]};
}

Value searchsorted(const Operand& edges, const Operand& x, bool right) {
  return apply_to_operands(detail::SearchSorted{right}, {edges, x});
}

}  // namespace weft
