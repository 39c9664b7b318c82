#include "weft/ops/builtin.h"
#include "weft/ops/index/gather_op.h"

namespace weft {
namespace detail {
namespace {

Value rows_at(const Value& x, const Value& index) { return apply_op(Gather{{0, false}}, {x, index}); }

/// All members' arrays end to end along the axis, and each member's indices into that.
struct EndToEnd {
  Shape apart;  ///< With the members just before the axis.
  Value x, index;

  EndToEnd(const Batch& b, int64_t axis, bool wraps) {
    const Graph graph = b.inputs[0].graph();
    const Dim length = b.types[0]->shape[axis];
    x = moved_axis(b.mapped(0), 0, axis);
    apart = x.shape();
    x = flatten(x, axis, axis + 1);
    const Value starts = reshaped(arange(graph, b.size) * length, joined({b.size}, Shape(b.types[1]->rank(), 1)));
    // Looking each index up keeps it within its own member.
    index = apply_op(Gather{{0, wraps}}, {arange(graph, length), b.inputs[1]}) + starts;
  }
};

struct Embedding {
  static constexpr auto signature = "embedding(ids: index, weight) -> y";
  static constexpr OpTraits traits{.exact = true};

  TensorType infer(const TensorType& ids, const TensorType& weight) const {
    require(weight.rank() == 2, "the weight must be a matrix, not {}", weight);
    return Gather().infer(weight, ids);
  }
  Value decompose(const Value& ids, const Value& weight) const { return rows_at(weight, ids); }
};

struct OneHot {
  static constexpr auto signature = "one_hot(ids: index) -> y";
  Dim classes;
  DType dtype = f32;

  void fields(Fields& f) {
    f.required("classes", classes);
    f("dtype", dtype);
  }
  TensorType infer(const TensorType& ids) const {
    require_index(ids);
    return {dtype, joined(ids.shape, {classes})};
  }
  Value decompose(const Value& ids) const {
    return cast(unsqueeze(checked_index(ids, classes), {-1}) == arange(ids.graph(), classes), dtype);
  }
};

struct DynamicSlice {
  static constexpr auto signature = "dynamic_slice(x, start: index) -> y";
  static constexpr OpTraits traits{.exact = true};
  int64_t axis = 0;
  Dim length;

  void fields(Fields& f) {
    f.required("axis", axis);
    f.required("length", length);
  }
  TensorType infer(const TensorType& x, const TensorType& start) const {
    require(start.rank() == 0, "the start must be 0-D, not {}", start);
    require(x.dim(axis).may_reach(length), "axis {} of {} is shorter than {}", axis, x, length);
    return Gather{{axis}}.infer(x, {start.dtype, {length}});
  }
  Value decompose(const Value& x, const Value& start) const {
    return gather(x, checked_index(start, x.dim(axis) - length + 1) + arange(x.graph(), length), axis);
  }
};

struct DynamicUpdateSlice {
  static constexpr auto signature = "dynamic_update_slice(x, update, start: index) -> y";
  static constexpr OpTraits traits{.exact = true};
  int64_t axis = 0;

  void fields(Fields& f) { f.required("axis", axis); }
  TensorType infer(const TensorType& x, const TensorType& update, const TensorType& start) const {
    require_type("the update", &update, DynamicSlice{axis, update.dim(axis)}.infer(x, start));
    return x;
  }
  Value decompose(const Value& x, const Value& update, const Value& start) const {
    const Dim length = update.dim(axis);
    // Each place is checked, so the start needs a check of its own only if there may be none.
    const Value first = length.may_equal(0) ? checked_index(start, x.dim(axis) - length + 1) : cast(start, i64);
    return apply_op(IndexCopy{{{axis, false}}}, {x, first + arange(x.graph(), length), update});
  }
};

}  // namespace

Gradients Gather::gradient(const Backward& b) const {
  return {apply_op(IndexAdd{{*this}}, {zeros_like(b.input()), b.input(1), b.dout()})};
}

Value Gather::batch(const Batch& b) const {
  const int64_t along = b.axis(axis) - 1;
  if (!b.is_mapped(1)) return apply_op(Gather{{along + 1, wraps}}, b.inputs);
  if (!b.is_mapped(0)) return moved_axis(apply_op(*this, b.inputs), along, 0);
  const EndToEnd all(b, along, wraps);
  return moved_axis(gather(all.x, all.index, along), along, 0);
}

Value Scattering::batch(const Batch& b) const {
  const int64_t along = b.axis(axis) - 1;
  if (!b.is_mapped(1))
    return apply_op(b.with_attributes(Indexing{along + 1, wraps}), {b.mapped(0), b.inputs[1], b.mapped(2)});
  const EndToEnd all(b, along, wraps);
  const Value rows = reshaped(b.mapped(2), joined({b.size}, Gather{*this}.infer(*b.types[0], *b.types[1]).shape));
  const Value y = apply_op(b.with_attributes(Indexing{along}), {all.x, all.index, moved_axis(rows, 0, along)});
  return moved_axis(reshape(y, all.apart), along, 0);
}

Gradients IndexMax::gradient(const Backward& b) const {
  const Value &x = b.input(0), &index = b.input(1), &rows = b.input(2), &y = b.output();
  if (is_half(x.dtype())) return {};  // They could not count the ties.
  const Value stays = cast(x == y, x.dtype()), wins = cast(rows == at_rows(y, index, rows), x.dtype());
  const Value share = b.dout() / apply_op(IndexAdd{*this}, {stays, index, wins});
  return {stays * share, {}, wins * at_rows(share, index, rows)};
}

Value IndexCopy::decompose(const Value& x, const Value& index, const Value& rows) const {
  const int64_t along = normalize_axis(axis, x.type());
  const Dim count = index.type().count();
  Shape shape = x.shape();
  shape[along] = count;
  // For each place, the last row that goes there. Row 0 stands for none.
  const Value last = apply_op(IndexMax{{{0, wraps}}},
                              {zeros(x.graph(), {x.dim(along)}, i64), flatten(index), arange(x.graph(), 1, count + 1)});
  const Value places = where(last == 0, arange(x.graph(), x.dim(along)), last - 1 + x.dim(along));
  return reshaped(gather(concat({x, reshaped(rows, shape)}, along), places, along), x.shape());
}

Gradients TakeAlongAxis::gradient(const Backward& b) const {
  return {apply_op(AddAlongAxis{*this}, {zeros_like(b.input()), b.input(1), b.dout()})};
}

Value AddAlongAxis::decompose(const Value& x, const Value& index, const Value& values) const {
  if (spans(x.type(), index.type())) return {};
  const auto padded = [&](Value part) {
    for (int64_t k = 0; k < x.rank(); ++k) {
      Shape rest = part.shape();
      rest[k] = x.dim(k) - rest[k];
      if (k != normalize_axis(axis, x.type())) part = concat({part, zeros(x.graph(), rest, part.dtype())}, k);
    }
    return part;
  };
  return apply_op(*this, {x, padded(index), padded(values)});
}

Value checked_index(const Value& index, const Dim& size) { return rows_at(arange(index.graph(), size), index); }

Value pick_from_rows(const Value& rows, const Value& index) {
  return reshaped(apply_op(TakeAlongAxis{{-1, false}}, {rows, unsqueeze(index, {-1})}), index.shape());
}

void register_gather_ops(OpRegistry& ops) {
  ops.add<DynamicUpdateSlice, IndexMax, IndexCopy, Gather, IndexAdd, TakeAlongAxis, AddAlongAxis, Embedding, OneHot,
          DynamicSlice>();
}

}  // namespace detail

Value gather(const Operand& x, const Operand& index, int64_t axis) {
  return apply_to_operands(detail::Gather{{axis}}, {x, index});
}

Value index_add(const Operand& x, const Operand& index, const Operand& rows, int64_t axis) {
  return apply_to_operands(detail::IndexAdd{{{axis}}}, {x, index, rows});
}

Value index_max(const Operand& x, const Operand& index, const Operand& rows, int64_t axis) {
  return apply_to_operands(detail::IndexMax{{{axis}}}, {x, index, rows});
}

Value index_copy(const Operand& x, const Operand& index, const Operand& rows, int64_t axis) {
  return apply_to_operands(detail::IndexCopy{{{axis}}}, {x, index, rows});
}

Value dynamic_update_slice(const Operand& x, const Operand& update, const Operand& start, int64_t axis) {
  return apply_to_operands(detail::DynamicUpdateSlice{axis}, {x, update, start});
}

Value take_along_axis(const Operand& x, const Operand& index, int64_t axis) {
  return apply_to_operands(detail::TakeAlongAxis{{axis}}, {x, index});
}

Value embedding(const Operand& ids, const Operand& weight) {
  return apply_to_operands(detail::Embedding{}, {ids, weight});
}

Value one_hot(const Located& ids, const Dim& classes, DType dtype) {
  return apply_op(detail::OneHot{classes, dtype}, {ids}, ids.where);
}

Value dynamic_slice(const Located& x, const Value& start, int64_t axis, const Dim& length) {
  return apply_op(detail::DynamicSlice{axis, length}, {x, start}, x.where);
}

}  // namespace weft
