#include "weft/autograd/sparse/sparse.h"

#include <algorithm>
#include <numeric>

#include "weft/autograd/backward_pass.h"
#include "weft/autograd/grad.h"
#include "weft/autograd/sparse/dependence.h"
#include "weft/autograd/vmap/batching.h"
#include "weft/core/graph/rewrite.h"
#include "weft/ops/rules.h"

namespace weft {
namespace detail {
namespace {

struct Colours {
  std::vector<int> of;  ///< Each line's, or -1 if it takes no part.
  int64_t count = 0;
};

/// Rows that share no column can be pulled back in one direction, and columns that share no row pushed forward in one.
/// An entry comes from its row's direction if that has a colour, and else from its column's.
struct Colouring {
  Colours rows, columns;
};

Lines crossing(const Lines& lines, size_t count) {
  Lines across(count);
  for (int line = 0; line < std::ssize(lines); ++line) {
    for (const int other : lines[line]) across[other].push_back(line);
  }
  return across;
}

/// Gives each line in turn the first colour that no line has with which it shares a place.
Colours greedy_colours(const Lines& lines, size_t places) {
  const Lines across = crossing(lines, places);
  Colours colours{std::vector<int>(lines.size(), -1)};
  std::vector<int> denied_to;  // By colour, the last line that may not take it.
  for (int line = 0; line < std::ssize(lines); ++line) {
    if (lines[line].empty()) continue;
    for (const int place : lines[line]) {
      for (const int rival : across[place]) {
        if (rival >= line) break;
        denied_to[colours.of[rival]] = line;
      }
    }
    colours.of[line] =
        static_cast<int>(std::ranges::find_if(denied_to, [&](int last) { return last != line; }) - denied_to.begin());
    if (colours.of[line] == std::ssize(denied_to)) denied_to.push_back(-1);
  }
  colours.count = std::ssize(denied_to);
  return colours;
}

/// Takes the side with the shorter lines. Where both have long ones, the longest rows go by themselves.
Colouring colour(const Lines& columns, int64_t rows, bool allows_forward_mode) {
  Lines pulled = crossing(columns, rows), pushed(rows);
  std::vector<size_t> longest_first(rows);
  std::iota(longest_first.begin(), longest_first.end(), 0);
  std::ranges::stable_sort(longest_first, std::greater(), [&](size_t row) { return pulled[row].size(); });

  // A side needs at least as many colours as the longest line across it has entries.
  size_t fewest = 0, pulled_rows = pulled.size();
  for (const std::vector<int>& column : columns) fewest = std::max(fewest, column.size());
  for (size_t k = 0; k < pulled.size() && allows_forward_mode; ++k) {
    if (k + pulled[longest_first[k]].size() >= fewest) continue;
    fewest = k + pulled[longest_first[k]].size();
    pulled_rows = k;
  }
  for (size_t k = pulled_rows; k < pulled.size(); ++k) std::swap(pulled[longest_first[k]], pushed[longest_first[k]]);
  return {greedy_colours(pulled, columns.size()), greedy_colours(crossing(pushed, columns.size()), rows)};
}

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
