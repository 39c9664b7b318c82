#include "weft/autograd/jacobian.h"

#include "weft/autograd/control/scan.h"
#include "weft/core/graph/node.h"
#include "weft/ops/checks.h"
#include "weft/ops/create/constants.h"
#include "weft/ops/elementwise/logic.h"
#include "weft/ops/elementwise/unary.h"
#include "weft/ops/shape/reshape.h"
#include "weft/ops/shape/transpose.h"

namespace weft {
namespace {

using detail::at_line;

/// One pass for each element of y in reverse mode, or of x in forward mode.
Value stacked_passes(const Value& y, const Value& x, AutodiffMode mode) {
  const bool reverse = mode == AutodiffMode::reverse;
  const Value& seeded = reverse ? y : x;
  const auto pass = [&](const Value& seed) { return cast(reverse ? grad(y, x, seed) : jvp(y, x, seed), x.dtype()); };
  const Shape shape = detail::joined(y.shape(), x.shape());
  const Dim passes = seeded.type().count();
  if (passes == 1) return reshape(pass(ones_like(seeded)), shape);

  const Value places = arange(y.graph(), passes), shaped_places = reshape(places, seeded.shape());
  const auto body = [&](const Values& /*state*/, const Values& place) {
    return ScanResult{{}, {pass(cast(shaped_places == place[0], seeded.dtype()))}};
  };
  const Value stack = scan({}, places, body).outputs[0];
  return reshape(reverse ? stack : transpose(reshape(stack, {passes, y.type().count()})), shape);
}

/// A named size counts as larger than any constant.
bool has_fewer_elements(const Value& a, const Value& b) {
  const Dim first = a.type().count(), second = b.type().count();
  return first.is_constant() != second.is_constant() ? first.is_constant() : !first.may_reach(second);
}

Value checked_jacobian(const char* name, const Located& y, const Value& x, std::optional<AutodiffMode> mode) {
  detail::ids_in(y.graph(), {x}, name);
  if (!is_float(y.dtype()) || !is_float(x.dtype())) {
    fail("{}: takes real floats, not {} and {}{}", name, y.type(), x.type(), at_line(y.where));
  }
  const CallerScope caller(y);
  if (mode || !has_fewer_elements(x, y)) return stacked_passes(y, x, mode.value_or(AutodiffMode::reverse));
  try {
    return stacked_passes(y, x, AutodiffMode::forward);
  } catch (const Error&) {
    // Forward mode asks more of the rules: they must be linear, and have derivatives of their own.
    return stacked_passes(y, x, AutodiffMode::reverse);
  }
}

template <class List>
Values gradient_of_gradient(const Located& y, const List& wrt, const ValueList& vectors) {
  if (y.rank() != 0 || !is_float(y.dtype())) fail("hvp: y must be a 0-D float, not {}{}", y.type(), at_line(y.where));
  require(vectors.size() == wrt.size(), "hvp: there are {} vectors for {} values{}", vectors.size(), wrt.size(),
          at_line(y.where));
  // A Hessian is symmetric, so reverse mode gives the product, and needs no rule to be declared linear.
  return grad(ValueList(grad(ValueList(y, y.where), wrt), y.where), wrt, vectors);
}

}  // namespace

Value jacobian(const Located& y, const Value& x, JacobianOptions options) {
  return checked_jacobian("jacobian", y, x, options.mode);
}

Value hessian(const Located& y, const Value& x, JacobianOptions options) {
  return checked_jacobian("hessian", {checked_jacobian("hessian", y, x, {}), y.where}, x, options.mode);
}

Values hvp(const Located& y, const Values& wrt, const ValueList& vectors) {
  return gradient_of_gradient(y, wrt, vectors);
}

Values hvp(const Located& y, const Parameters& wrt, const ValueList& vectors) {
  return gradient_of_gradient(y, wrt, vectors);
}

}  // namespace weft
