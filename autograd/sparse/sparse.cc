#include "weft/autograd/sparse/sparse.h"

#include "weft/autograd/backward_pass.h"
#include "weft/autograd/directions.h"
#include "weft/autograd/grad.h"
#include "weft/autograd/sparse/colouring.h"
#include "weft/autograd/sparse/dependence.h"
#include "weft/core/graph/rewrite.h"
#include "weft/ops/rules.h"

namespace weft {
namespace detail {
namespace {

/// The rows of each column. The gradient's graph has every rule's say in it, and is linear in its seed.
Lines find_entries(const Value& y, const Value& x) {
  const Graph scratch;
  const Values copies = GraphCopier(y.graph(), scratch).copy({Access::id(y), Access::id(x)});
  const Value seed = scratch.input("seed", y.dtype(), y.shape());
  const Value gradient = backward_pass({copies[0]}, {copies[1]}, {seed}, Purpose::gradient)[0];
  if (!gradient.defined()) grad(y, x);  // It throws if x is not the Value that y was built from.
  return elements_behind(gradient.defined() ? gradient : zeros_like(copies[1]), seed);
}

/// The derivatives along each colour, end to end.
Value compressed(const Value& seeded, const Colours& colours, const std::function<Value(const Value&)>& derivative,
                 const Tracing& how) {
  const Value of_element = seeded.graph().constant(Tensor::from(colours.of, sizes_of(seeded.shape())));
  const auto pass = [&](const Value& colour) {
    return Values{derivative(cast(of_element == cast(colour, i32), seeded.dtype()))};
  };
  return flatten(for_each_direction(seeded.graph(), colours.count, pass, how)[0]);
}

SparseDerivative with_colouring(const Value& y, const Value& x, const Lines& entries, const Colouring& colouring,
                                bool lower_triangle, const Tracing& how) {
  const auto& [of_rows, of_columns] = colouring;
  SparsePattern pattern{std::ssize(of_rows.of), std::ssize(entries), {}, {}, {0}};
  Sizes places;
  for (int column = 0; column < pattern.columns; ++column) {
    for (const int row : entries[column]) {
      if (lower_triangle && row < column) continue;
      pattern.row_indices.push_back(row);
      pattern.column_indices.push_back(column);
      places.push_back(of_rows.of[row] >= 0
                           ? of_rows.of[row] * pattern.columns + column
                           : of_rows.count * pattern.columns + of_columns.of[column] * pattern.rows + row);
    }
    require(std::in_range<int>(places.size()), "it has more entries than an int can count");
    pattern.column_starts.push_back(static_cast<int>(places.size()));
  }
  Values parts;
  if (of_rows.count > 0)
    parts.push_back(compressed(
        y, of_rows, [&](const Value& seed) { return grad(y, x, seed); }, how));
  if (of_columns.count > 0) {
    parts.push_back(compressed(
        x, of_columns, [&](const Value& tangent) { return cast(jvp(y, x, tangent), x.dtype()); }, how));
  }
  const Value values = parts.empty() ? zeros(x.graph(), {0}, x.dtype())
                                     : gather(parts.size() == 1 ? parts[0] : concat(parts), Tensor::from(places));
  return {std::move(pattern), values, of_rows.count + of_columns.count};
}

SparseDerivative sparse_derivative(const char* name, const Located& y, const Value& x, bool lower_triangle) {
  ids_in(y.graph(), {x}, name);
  const auto fits = [](const Value& v) {
    return is_float(v.dtype()) && is_constant(v.shape()) && std::in_range<int>(v.type().count().value() + 1);
  };
  if (!fits(y) || !fits(x)) {
    fail("{}: takes real floats of constant sizes, not {} and {}{}", name, y.type(), x.type(), at_line(y.where));
  }
  const CallerScope caller(y);
  const Tracing how{name, y.where, true};
  Lines entries;
  try {
    entries = find_entries(y, x);
  } catch (const Error& error) {
    fail("{}: {}", name, error.what());
  }
  const int64_t rows = y.type().count().value();
  try {
    return with_colouring(y, x, entries, colour(entries, rows, true), lower_triangle, how);
  } catch (const Error&) {
    // Forward mode asks more of the rules: they must be linear, and have derivatives of their own.
    return with_colouring(y, x, entries, colour(entries, rows, false), lower_triangle, how);
  }
}

}  // namespace
}  // namespace detail

SparseDerivative sparse_jacobian(const Located& y, const Value& x) {
  return detail::sparse_derivative("sparse_jacobian", y, x, false);
}

SparseDerivative sparse_hessian(const Located& y, const Value& x, SparseHessianOptions options) {
  if (y.rank() != 0) fail("sparse_hessian: y must be 0-D, not {}{}", y.type(), detail::at_line(y.where));
  return detail::sparse_derivative("sparse_hessian", {grad({y, y.where}, x), y.where}, x, options.lower_triangle);
}

}  // namespace weft
