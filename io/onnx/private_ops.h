// The ways to ops whose structs are private to their source files.
#pragma once

#include <algorithm>

#include "weft/ops/builtin.h"

namespace weft::detail::onnx {

/// The attribute of one of Weft's ops that has this name in its list of fields.
template <class T>
T attribute_of(const Op& op, std::string_view name) {
  const std::vector<Field> fields = op.fields();
  const auto found = std::ranges::find(fields, name, &Field::name);
  require(found != fields.end(), "it has no attribute \"{}\"", name);
  if constexpr (std::is_enum_v<T> && !std::is_same_v<T, DType>) {
    return static_cast<T>(*std::get<Choice>(found->target).index);
  } else {
    return *std::get<T*>(found->target);
  }
}

/// The reverse of `take_along_axis`: x plus each of `values` at its index.
inline Value add_along_axis(const Value& x, const Value& index, const Value& values, int64_t axis) {
  const Op op = builtin_ops()["add_along_axis"].edited([&](const Field& field) {
    if (field.name == "axis") *std::get<int64_t*>(field.target) = axis;
  });
  return apply_op(op, {x, index, values});
}

}  // namespace weft::detail::onnx
