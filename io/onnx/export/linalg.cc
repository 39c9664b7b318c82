// ONNX has no linear algebra, so these ops become loops over the columns of a matrix.
#include "weft/autograd/control/scan.h"
#include "weft/io/onnx/export/lowering.h"
#include "weft/ops/linalg/solve_op.h"

namespace weft::detail::onnx {
namespace {

// The step's number k is an i64[1], so that what it picks keeps its axis.
Value row(V x, V k) { return gather(x, k, -2); }
Value column(V x, V k) { return gather(x, k, -1); }
Value row_numbers(V x) { return unsqueeze(arange(x.graph(), x.dim(-2)), {1}); }

Value for_each_column(V x, const std::function<Value(V x, V k)>& step) {
  const auto body = [&](const Values& state, const Values& k) { return ScanResult{{step(state[0], k[0])}}; };
  return scan(x, row_numbers(x), body).state[0];
}

/// Swaps row k with the one from there on that has the largest element in column k.
Value pivoted(V x, V k) {
  const Value rows = row_numbers(x), best = argmax(where(rows >= k, abs(column(x, k)), -1), -2, true);
  return take_along_axis(x, broadcast_to(where(rows == k, best, where(rows == best, k, rows)), x.shape()), -2);
}

/// The elimination of Gauss and Jordan.
Value solved(V a, V b, const Shape& shape, bool pivots) {
  const Dim n = a.dim(-1);
  const Value left = broadcast_to(a, joined(sub_shape(shape, 0, std::ssize(shape) - 2), {n, n}));
  const Value reduced = for_each_column(concat({left, broadcast_to(b, shape)}, -1), [&](V before, V k) {
    const Value x = pivots ? pivoted(before, k) : before, scaled = row(x, k) / column(row(x, k), k);
    return where(row_numbers(x) == k, scaled, x - column(x, k) * scaled);
  });
  return reshaped(slice(reduced, n, reduced.dim(-1), {.axis = -1}), shape);
}

/// Columns before k hold the factor, and the others what is left to factor.
Value factored(V a) {
  return for_each_column(0.5 * (a + transpose(a)), [](V x, V k) {
    const Value rows = row_numbers(x), columns = transpose(rows);
    const Value part = where(rows >= k, column(x, k) / sqrt(row(column(x, k), k)), 0);
    return where(columns == k, part, x - part * transpose(part));
  });
}

}  // namespace

void add_linalg(Rules& rules) {
  rules.add("solve", [](S s) {
    return s.composed([&](const Values& x) { return solved(x[0], x[1], s.result().shape, true); });
  });
  rules.add("triangular_solve", [](S s) {
    return s.composed([&](const Values& x) {
      const Value triangle = s.node.op.get<TriangularSolve>().upper ? transpose(tril(transpose(x[0]))) : tril(x[0]);
      return solved(triangle, x[1], s.result().shape, false);
    });
  });
  rules.add("cholesky", [](S s) { return s.composed([](const Values& x) { return factored(x[0]); }); });
}

}  // namespace weft::detail::onnx
