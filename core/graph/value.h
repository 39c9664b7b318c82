#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "weft/core/error.h"
#include "weft/core/tensor/shape.h"

namespace weft {

class Graph;
class Subscript;

namespace detail {

struct GraphData;
struct Access;

/// An output of a node. The default is an absent optional input.
struct ValueId {
  int32_t node = -1;
  int32_t output = 0;

  bool present() const { return node >= 0; }
  friend bool operator==(const ValueId&, const ValueId&) = default;
};

}  // namespace detail

/// A tensor that a graph will compute. It is cheap to copy, and keeps its graph alive.
class Value {
 public:
  /// No value: an absent optional input.
  Value() = default;
  Value(const Value& other);
  Value(Value&& other) noexcept = default;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();

  /// False for a default-constructed Value.
  bool defined() const { return graph_ != nullptr; }
  /// The graph that computes it.
  Graph graph() const;

  const TensorType& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int64_t rank() const { return type().rank(); }
  /// The size of an axis. Negative axes count from the end.
  Dim dim(int64_t axis) const { return type().dim(axis); }
  /// The elements that a `Subscript` picks: `x[0]`, `x[{range(), -1}]`. To change them, use `updated`.
  const Value operator[](const Subscript& subscript) const;

 private:
  friend struct detail::Access;

  std::shared_ptr<detail::GraphData> graph_;
  detail::ValueId id_;
};

using Values = std::vector<Value>;

/// A Value and the line that passed it. A function that takes one learns its caller's line, for error messages.
struct Located : Value {
  Located(const Value& value, Location where = {}) : Value(value), where(where) {}

  Location where;
};

}  // namespace weft
