#include "weft/autograd/jacobian.h"

#include <numeric>

#include "weft/autograd/vmap/batching.h"
#include "weft/ops/checks.h"
#include "weft/ops/ops.h"

namespace weft {
namespace {

using detail::at_line;

/// Ones where the number of an element of x, counted from `first`, is `direction`.
Value unit_like(const Value& x, const Dim& first, const Value& direction) {
  return cast(reshape(arange(x.graph(), first, first + x.type().count()), x.shape()) == direction, x.dtype());
}

Shape counts_of(const Values& values) {
  Shape counts;
  for (const Value& value : values) counts.push_back(value.type().count());
  return counts;
}

Dim total(const Shape& counts) { return std::accumulate(counts.begin(), counts.end(), Dim(0)); }

/// One direction for each element of y in reverse mode, or of all of `wrt` in forward mode.
Values in_mode(AutodiffMode mode, const Value& y, const Values& wrt, const detail::Tracing& how) {
  const Shape counts = counts_of(wrt);
  const auto pulled = [&](const Value& direction) { return grad(y, wrt, unit_like(y, 0, direction)); };
  const auto pushed = [&](const Value& direction) {
    Values tangents;
    Dim first = 0;
    for (const Value& x : wrt)
      tangents.push_back(unit_like(x, std::exchange(first, first + x.type().count()), direction));
    return jvp(Values{y}, wrt, tangents);
  };
  Values blocks;
  if (mode == AutodiffMode::reverse) {
    blocks = detail::for_each_direction(y.graph(), y.type().count(), pulled, how);
  } else {
    const Value columns = detail::for_each_direction(y.graph(), total(counts), pushed, how)[0];
    const Value matrix = transpose(reshape(columns, {total(counts), y.type().count()}));
    blocks = wrt.size() == 1 ? Values{matrix} : split(matrix, counts, 1);
  }
  for (size_t k = 0; k < wrt.size(); ++k) {
    blocks[k] = cast(reshape(blocks[k], detail::joined(y.shape(), wrt[k].shape())), wrt[k].dtype());
  }
  return blocks;
}

/// A named size counts as larger than any constant.
bool is_fewer(const Dim& a, const Dim& b) {
  return a.is_constant() != b.is_constant() ? a.is_constant() : !a.may_reach(b);
}

Values checked_jacobian(const char* name, const Located& y, const Values& wrt, std::optional<AutodiffMode> mode) {
  detail::ids_in(y.graph(), wrt, name);
  for (const Value& x : wrt) {
    if (!is_float(y.dtype()) || !is_float(x.dtype())) {
      fail("{}: takes real floats, not {} and {}{}", name, y.type(), x.type(), at_line(y.where));
    }
  }
  if (wrt.empty()) return {};
  const CallerScope caller(y);
  const detail::Tracing how{name, y.where, true};
  if (mode || !is_fewer(total(counts_of(wrt)), y.type().count()))
    return in_mode(mode.value_or(AutodiffMode::reverse), y, wrt, how);
  try {
    return in_mode(AutodiffMode::forward, y, wrt, how);
  } catch (const Error&) {
    // Forward mode asks more of the rules: they must be linear, and have derivatives of their own.
    return in_mode(AutodiffMode::reverse, y, wrt, how);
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
  return checked_jacobian("jacobian", y, {x}, options.mode)[0];
}

Values jacobian(const Located& y, const Values& wrt, JacobianOptions options) {
  return checked_jacobian("jacobian", y, wrt, options.mode);
}

Values jacobian(const Located& y, const Parameters& wrt, JacobianOptions options) {
  Values reads;
  for (const Parameter& parameter : wrt) reads.push_back(y.graph().read(parameter, y.where));
  return jacobian(y, reads, options);
}

Value hessian(const Located& y, const Value& x, JacobianOptions options) {
  return checked_jacobian("hessian", {checked_jacobian("hessian", y, {x}, {})[0], y.where}, {x}, options.mode)[0];
}

Values hvp(const Located& y, const Values& wrt, const ValueList& vectors) {
  return gradient_of_gradient(y, wrt, vectors);
}

Values hvp(const Located& y, const Parameters& wrt, const ValueList& vectors) {
  return gradient_of_gradient(y, wrt, vectors);
}

}  // namespace weft
