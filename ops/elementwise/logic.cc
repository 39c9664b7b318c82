#include "weft/ops/elementwise/logic.h"

#include "weft/ops/elementwise/logic_op.h"
#include "weft/ops/elementwise/unary_op.h"

namespace weft {
namespace detail {
namespace {

/// An op that makes a bool of two operands: a row of a table.
struct Predicate {
  Kinds kinds;
  Value (*decomposition)(V x, V y) = nullptr;

  TensorType infer(const TensorType& x, const TensorType& y) const {
    require_kind(x, kinds);
    return {boolean, Aligned().broadcast(x, y).shape};
  }
  Value decompose(V x, V y) const { return decomposition != nullptr ? decomposition(x, y) : Value(); }
};

void add_predicate(OpRegistry& ops, const std::string& name, const Predicate& row) {
  ops.add(Op(parse_signature(name + "(x, y) -> z", {.elementwise = true}), row));
}

Value apply_predicate(std::string_view name, const Operand& x, const Operand& y) {
  return apply_to_operands(builtin_ops()[name], {x, y});
}

// NaN is the one number that differs from itself, and x - x is NaN for infinities too.
Value is_nan(V x) { return not_equal(x, x); }
Value is_finite(V x) { return is_inexact(x.dtype()) ? subtract(x, x) == 0 : ones(x.graph(), x.shape(), boolean); }

}  // namespace

void register_logic_ops(OpRegistry& ops) {
  add_predicate(ops, "equal", {all_kinds});
  add_predicate(ops, "not_equal", {all_kinds});
  add_predicate(ops, "less", {ordered});
  add_predicate(ops, "less_equal", {ordered});
  add_predicate(ops, "greater", {ordered, [](V x, V y) { return y < x; }});
  add_predicate(ops, "greater_equal", {ordered, [](V x, V y) { return y <= x; }});
  add_predicate(ops, "logical_and", {all_kinds, [](V x, V y) { return minimum(cast(x, boolean), cast(y, boolean)); }});
  add_predicate(ops, "logical_or", {all_kinds, [](V x, V y) { return maximum(cast(x, boolean), cast(y, boolean)); }});
  add_unary(ops, "logical_not", {all_kinds, nullptr, [](V x) { return x == 0; }, Unary::Result::boolean});
  add_unary(ops, "isnan", {all_kinds, nullptr, is_nan, Unary::Result::boolean});
  add_unary(ops, "isfinite", {all_kinds, nullptr, is_finite, Unary::Result::boolean});
  ops.add<Where>();
}

}  // namespace detail

using detail::apply_predicate;
using detail::apply_unary;

Value equal(const Operand& x, const Operand& y) { return apply_predicate("equal", x, y); }
Value not_equal(const Operand& x, const Operand& y) { return apply_predicate("not_equal", x, y); }
Value less(const Operand& x, const Operand& y) { return apply_predicate("less", x, y); }
Value less_equal(const Operand& x, const Operand& y) { return apply_predicate("less_equal", x, y); }
Value greater(const Operand& x, const Operand& y) { return apply_predicate("greater", x, y); }
Value greater_equal(const Operand& x, const Operand& y) { return apply_predicate("greater_equal", x, y); }
Value logical_and(const Located& x, const Value& y) { return apply_predicate("logical_and", x, y); }
Value logical_or(const Located& x, const Value& y) { return apply_predicate("logical_or", x, y); }
Value logical_not(const Located& x) { return apply_unary("logical_not", x); }
Value isnan(const Located& x) { return apply_unary("isnan", x); }
Value isfinite(const Located& x) { return apply_unary("isfinite", x); }

Value where(const Operand& condition, const Operand& x, const Operand& y) {
  return apply_to_operands(detail::Where{}, {condition, x, y});
}

}  // namespace weft
