#pragma once

#include "weft/ops/builtin.h"

namespace weft::detail {

/// An elementwise op of one input and no attributes: a row of a table.
struct Unary {
  enum class Result { same, real, boolean };
  /// An undefined result leaves the node to its decomposition.
  using Rule = Value (*)(const Value& x, const Value& y, const Value& dy);
  using Decomposition = Value (*)(const Value& x);

  Kinds kinds;
  Rule rule = nullptr;
  Decomposition decomposition = nullptr;
  Result result = Result::same;

  TensorType infer(const TensorType& x) const {
    require_kind(x, kinds);
    return {result == Result::same ? x.dtype : result == Result::real ? real_dtype(x.dtype) : boolean, x.shape};
  }
  // Declining leaves 16-bit floats to the rule in float32, whose steps neither overflow nor round twice.
  Gradients gradient(const Backward& b) const {
    return is_half(b.input().dtype()) ? Gradients() : as_list(rule(b.input(), b.output(), b.dout()));
  }
  Value decompose(const Value& x) const { return decomposition != nullptr ? decomposition(x) : Value(); }
};

/// Registers a row. Without a rule, the gradient is declared zero.
void add_unary(OpRegistry& ops, const std::string& name, const Unary& row);

Value apply_unary(std::string_view name, const Located& x);

/// 1 - x * x, which keeps its digits and those of its derivatives.
Value one_less_square(const Value& x);
Value erf_slope(const Value& x);
/// The derivative of y = tanh(x).
Value tanh_slope(const Value& x, const Value& y);

}  // namespace weft::detail
