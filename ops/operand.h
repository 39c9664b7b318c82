#pragma once

#include <initializer_list>
#include <type_traits>
#include <variant>

#include "weft/core/graph/op/op.h"

namespace weft {

/// An argument that may be a Value, or anything that becomes one in the graph of the other arguments: a Parameter,
/// a Tensor, a size or a number. Sizes and numbers take the dtype of the other arguments, which must be able to hold
/// them. They are not rounded to a 16-bit float: the op computes in float32, and its result is rounded.
///
/// Elementwise ops on numbers alone, such as `2 * where(c, 0.1, 0.2)`, give float32. Like a number, that adopts the
/// dtype of another float, and keeps its digits in float64.
class Operand {
 public:
  /// An absent optional argument.
  Operand();
  Operand(const Value& value, Location where = {});
  Operand(const Located& value);
  Operand(const Parameter& parameter, Location where = {});
  Operand(const Tensor& tensor, Location where = {});
  Operand(const Dim& size, Location where = {});
  Operand(const Scalar& number, Location where = {});
  template <class T>
  requires std::is_arithmetic_v<T> Operand(T number, Location where = {}) : Operand(Scalar(number), where) {}
  template <class T>
  Operand(std::complex<T> number, Location where = {}) : Operand(Scalar(number), where) {}
  Operand(const Operand& other);
  Operand& operator=(const Operand& other);
  ~Operand();

  /// The line that passed it.
  Location where() const { return where_; }

 private:
  friend Value apply_to_operands(const Op& op, std::initializer_list<Operand> operands);

  std::variant<Value, Parameter, Tensor, Dim, Scalar> content_;
  Location where_{nullptr, 0};
};

/// Like `apply_op`. At least one operand must be a Value.
Value apply_to_operands(const Op& op, std::initializer_list<Operand> operands);

}  // namespace weft
