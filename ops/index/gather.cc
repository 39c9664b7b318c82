#include "weft/ops/index/gather.h"

#include "weft/ops/builtin.h"

namespace weft {
namespace detail {

void Indexing::fields(Fields& f) {
  f("axis", axis);
  f("wraps", wraps);
}

namespace {

struct Gather : Indexing {
  static constexpr auto signature = "gather(x, index: index) -> y";
  static constexpr OpTraits traits{.exact = true};

  TensorType infer(const TensorType& x, const TensorType& index) const {
    require_index(index);
    const int64_t along = normalize_axis(axis, x);
    return {x.dtype,
            joined(joined(sub_shape(x.shape, 0, along), index.shape), sub_shape(x.shape, along + 1, x.rank()))};
  }
  Gradients gradient(const Backward& b) const;
};

struct IndexAdd : Indexing {
  static constexpr auto signature = "index_add(x, index: index, rows) -> y";

  TensorType infer(const TensorType& x, const TensorType& index, const TensorType& rows) const {
    // As in PyTorch, the one row of a 0-D index may keep its axis.
    const bool keeps_axis = index.rank() == 0 && rows.rank() == x.rank();
    require_type("rows", &rows, Gather{*this}.infer(x, keeps_axis ? TensorType{index.dtype, {1}} : index));
    return x;
  }
  Gradients gradient(const Backward& b) const {
    return {b.dout(), {}, reshaped(apply_op(Gather{*this}, {b.dout(), b.input(1)}), b.input(2).shape())};
  }
};

Gradients Gather::gradient(const Backward& b) const {
  return {apply_op(IndexAdd{*this}, {zeros_like(b.input()), b.input(1), b.dout()})};
}

struct TakeAlongAxis : Indexing {
  static constexpr auto signature = "take_along_axis(x, index: index) -> y";
  static constexpr OpTraits traits{.exact = true};

  TensorType infer(const TensorType& x, const TensorType& index) const {
    require_index(index);
    const int64_t along = normalize_axis(axis, x);
    require(index.rank() == x.rank(), "the index, {}, does not have the rank of {}", index, x);
    for (int64_t k = 0; k < x.rank(); ++k) {
      require(k == along || x.shape[k].may_reach(index.shape[k]), "the index, {}, is longer than {} on axis {}", index,
              x, k);
    }
    return {x.dtype, index.shape};
  }
  Gradients gradient(const Backward& b) const;
};

struct AddAlongAxis : Indexing {
  static constexpr auto signature = "add_along_axis(x, index: index, values) -> y";

  TensorType infer(const TensorType& x, const TensorType& index, const TensorType& values) const {
    require_type("values", &values, TakeAlongAxis{*this}.infer(x, index));
    return x;
  }
  Gradients gradient(const Backward& b) const {
    return {b.dout(), {}, apply_op(TakeAlongAxis{*this}, {b.dout(), b.input(1)})};
  }
};

Gradients TakeAlongAxis::gradient(const Backward& b) const {
  return {apply_op(AddAlongAxis{*this}, {zeros_like(b.input()), b.input(1), b.dout()})};
}

Value rows_at(const Value& x, const Value& index) { return apply_op(Gather{{0, false}}, {x, index}); }

/// The index as int64. Looking it up makes the run fail unless it lies in [0, size).
Value checked_index(const Value& index, const Dim& size) { return rows_at(arange(index.graph(), size), index); }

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

}  // namespace

Value pick_from_rows(const Value& rows, const Value& index) {
  return reshaped(apply_op(TakeAlongAxis{{-1, false}}, {rows, unsqueeze(index, {-1})}), index.shape());
}

void register_gather_ops(OpRegistry& ops) {
  ops.add<Gather, IndexAdd, TakeAlongAxis, AddAlongAxis, Embedding, OneHot, DynamicSlice>();
}

}  // namespace detail

Value gather(const Operand& x, const Operand& index, int64_t axis) {
  return apply_to_operands(detail::Gather{{axis}}, {x, index});
}

Value index_add(const Operand& x, const Operand& index, const Operand& rows, int64_t axis) {
  return apply_to_operands(detail::IndexAdd{{axis}}, {x, index, rows});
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
