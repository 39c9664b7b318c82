#pragma once

#include "weft/ops/rules.h"

namespace weft::detail {

struct Iota {
  static constexpr auto signature = "iota() -> y";
  Dim count;

  void fields(Fields& f) { f.required("count", count); }
  TensorType infer() const { return {i64, {count}}; }
};

struct SizeValue {
  static constexpr auto signature = "size_value() -> y";
  Dim size;
  DType dtype = i64;

  void fields(Fields& f) {
    f.required("size", size);
    f("dtype", dtype);
  }
  TensorType infer() const {
    if (size.is_constant()) require(holds(dtype, size.value()), "{} cannot hold the size {}", dtype, size);
    return {dtype, {}};
  }
  Value decompose(const Graph& graph) const { return graph.constant(Tensor::full(dtype, {}, size.value())); }
};

}  // namespace weft::detail
