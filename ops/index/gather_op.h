#pragma once

#include "weft/ops/rules.h"

namespace weft::detail {

struct Indexing {
  int64_t axis = 0;
  bool wraps = true;  ///< Whether negative indices count from the end, or are errors.

  void fields(Fields& f) {
    f("axis", axis);
    f("wraps", wraps);
  }
};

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
  Value batch(const Batch& b) const;
};

/// What changes x at the places that `gather` would read.
struct Scattering : Indexing {
  TensorType infer(const TensorType& x, const TensorType& index, const TensorType& rows) const {
    // As in PyTorch, the one row of a 0-D index may keep its axis.
    const bool keeps_axis = index.rank() == 0 && rows.rank() == x.rank();
    require_type("rows", &rows, Gather{*this}.infer(x, keeps_axis ? TensorType{index.dtype, {1}} : index));
    return x;
  }
  /// What a value of the type of x has for each of the rows.
  Value at_rows(const Value& like_x, const Value& index, const Value& rows) const {
    return reshaped(apply_op(Gather{*this}, {like_x, index}), rows.shape());
  }
  Value batch(const Batch& b) const;
};

struct IndexAdd : Scattering {
  static constexpr auto signature = "index_add(x, index: index, rows) -> y";

  Gradients gradient(const Backward& b) const { return {b.dout(), {}, at_rows(b.dout(), b.input(1), b.input(2))}; }
};

struct IndexMax : Scattering {
  static constexpr auto signature = "index_max(x, index: index, rows) -> y";

  TensorType infer(const TensorType& x, const TensorType& index, const TensorType& rows) const {
    require_kind(x, ordered);
    return Scattering::infer(x, index, rows);
  }
  Gradients gradient(const Backward& b) const;
};

struct IndexCopy : Scattering {
  static constexpr auto signature = "index_copy(x, index: index, rows) -> y";
  static constexpr OpTraits traits{.exact = true};

  Value decompose(const Value& x, const Value& index, const Value& rows) const;
};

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
  Values batch(const Batch& b) const { return b.along(*this); }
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
  /// Whether the index is as long as x on all other axes, as kernels need it to be.
  bool spans(const TensorType& x, TensorType index) const {
    index.shape[normalize_axis(axis, x)] = x.dim(axis);
    return index.shape == x.shape;
  }
  Value decompose(const Value& x, const Value& index, const Value& values) const;
  Values batch(const Batch& b) const { return b.along(*this); }
};

/// The reverse of `take_along_axis`: x plus each of `values` at its index.
inline Value add_along_axis(const Value& x, const Value& index, const Value& values, int64_t axis) {
  return apply_op(AddAlongAxis{{axis}}, {x, index, values});
}

}  // namespace weft::detail
