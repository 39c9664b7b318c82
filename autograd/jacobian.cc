#include "weft/autograd/jacobian.h"

#include "weft/core/graph/node.h"
#include "weft/ops/checks.h"
#include "weft/ops/create/constants.h"
#include "weft/ops/elementwise/logic.h"
#include "weft/ops/elementwise/unary.h"
#include "weft/ops/shape/concat.h"
#include "weft/ops/shape/reshape.h"

namespace weft {
namespace {

using detail::at_line;

// Each pass adds its own nodes, so far more would exhaust the memory.
constexpr int64_t max_passes = 1 << 14;

Value stacked_passes(const char* name, const Located& y, const Value& x, AutodiffMode mode) {
  const Graph graph = y.graph();
  detail::ids_in(graph, {x}, name);
  if (!is_float(y.dtype()) || !is_float(x.dtype())) {
    fail("{}: takes real floats, not {} and {}{}", name, y.type(), x.type(), at_line(y.where));
  }
  const bool reverse = mode == AutodiffMode::reverse;
  const TensorType& seed_type = reverse ? y.type() : x.type();
  const Dim passes = seed_type.count();
  if (!passes.is_constant() || passes.value() > max_passes) {
    fail("{}: it takes a pass for each element of {}, and their number must be a constant of at most {}{}", name,
         seed_type, max_passes, at_line(y.where));
  }

  const CallerScope caller(y);
  const Shape shape = detail::joined(y.shape(), x.shape());
  if (passes == 0) return zeros(graph, shape, x.dtype());
  const Value places = reshape(arange(graph, passes), seed_type.shape);
  Values parts;
  for (int64_t place = 0; place < passes.value(); ++place) {
    const Value unit = cast(places == place, seed_type.dtype);
    parts.push_back(reverse ? grad(y, x, unit) : jvp(y, x, unit));
  }
  return cast(reshape(stack(parts, reverse ? 0 : -1), shape), x.dtype());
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
  return stacked_passes("jacobian", y, x, options.mode);
}

Value hessian(const Located& y, const Value& x, JacobianOptions options) {
  return stacked_passes("hessian", {stacked_passes("hessian", y, x, AutodiffMode::reverse), y.where}, x, options.mode);
}

Values hvp(const Located& y, const Values& wrt, const ValueList& vectors) {
  return gradient_of_gradient(y, wrt, vectors);
}

Values hvp(const Located& y, const Parameters& wrt, const ValueList& vectors) {
  return gradient_of_gradient(y, wrt, vectors);
}

}  // namespace weft
