#include "weft/ops/traced.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "weft/core/graph/origin.h"
#include "weft/ops/ops.h"

namespace weft {

TracedCondition TracedCondition::operator!() const {
  return value_.defined() ? TracedCondition(!value_) : TracedCondition(!known_);
}

TracedCondition TracedCondition::both(const TracedCondition& other) const {
  if (!value_.defined()) return known_ ? other : *this;
  return other.value_.defined() ? TracedCondition(value_ && other.value_) : other.both(*this);
}

TracedScalar::TracedScalar(const Located& value) {
  if (!is_float(value.dtype()) || value.type().count() != 1) {
    fail("TracedScalar: takes one float, not {}{}", value.type(), detail::at_line(value.where));
  }
  value_ = value.rank() == 0 ? Value(value) : reshape(value, {});
}

Value TracedScalar::value(const Value& like) const {
  if (value_.defined()) return value_;
  require(like.defined(), "TracedScalar::value: the constant {} belongs to no graph", constant_);
  return full(like.graph(), {}, constant_, like.dtype());
}

TracedScalar TracedScalar::of(Value (*traced)(const Located&), double (*known)(double)) const {
  return value_.defined() ? TracedScalar(traced(value_)) : TracedScalar(known(constant_));
}

/// The op rounds halves to even, and C away from zero.
Value TracedScalar::rounded_away(const Located& x) {
  return where(weft::abs(x - weft::round(x)) == 0.5, weft::round(x + 0.25 * sign(x)), weft::round(x));
}

TracedScalar TracedScalar::with(Binary op, T other) const {
  if (!value_.defined() && !other.value_.defined()) {
    const double a = constant_, b = other.constant_;
    return std::array{a + b, a - b, a * b, a / b, std::pow(a, b), std::atan2(a, b), std::hypot(a, b)}.at(
        static_cast<size_t>(op));
  }
  const Operand a = operand(), b = other.operand();
  // clang-format off
  switch (op) {
    case Binary::add: return TracedScalar(a + b);
    case Binary::subtract: return TracedScalar(a - b);
    case Binary::multiply: return TracedScalar(a * b);
    case Binary::divide: return TracedScalar(a / b);
    case Binary::pow: return TracedScalar(weft::pow(a, b));
    case Binary::atan2: return TracedScalar(weft::atan2(a, b));
    default: return TracedScalar(weft::hypot(a, b));
  }
  // clang-format on
}

TracedCondition TracedScalar::compared(T other, bool if_less, bool if_equal) const {
  if (!value_.defined() && !other.value_.defined()) {
    return (if_less && constant_ < other.constant_) || (if_equal && constant_ == other.constant_);
  }
  const Operand a = operand(), b = other.operand();
  return TracedCondition(!if_less ? a == b : if_equal ? a <= b : a < b);
}

TracedScalar TracedScalar::chosen(const TracedCondition& condition, T a, T b) {
  if (!condition.value_.defined()) return condition.known_ ? a : b;
  return TracedScalar(where(condition.value_, a.operand(), b.operand()));
}

std::vector<TracedScalar> scalars_of(const Located& x) {
  if (!is_constant(x.shape())) fail("scalars_of: {} has a named size{}", x.type(), detail::at_line(x.where));
  const int64_t count = x.type().count().value();
  std::vector<TracedScalar> scalars;
  if (count == 0) return scalars;
  // The gradient of one split is one concat, where those of many slices would each be as long as x.
  for (const Value& part : split({reshape(x, {count}), x.where}, Shape(count, 1)))
    scalars.emplace_back(Located(part, x.where));
  return scalars;
}

Value vector_of(std::span<const TracedScalar> scalars) {
  // A choice between constants has no dtype of its own, so the widest rules.
  const auto rank = [](const TracedScalar& x) { return x.value_.defined() ? size_of(x.value_.dtype()) : 0; };
  const auto widest = std::ranges::max_element(scalars, {}, rank);
  require(widest != scalars.end() && widest->value_.defined(), "vector_of: none of its {} scalars belongs to a graph",
          scalars.size());
  Values parts;
  for (const TracedScalar& scalar : scalars) {
    const Value part = scalar.value(widest->value_);
    parts.push_back(part.dtype() == widest->value_.dtype() ? part : cast(part, widest->value_.dtype()));
  }
  return stack(parts);
}

}  // namespace weft
