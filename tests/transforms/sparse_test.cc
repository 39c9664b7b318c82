#include <algorithm>

#include <weft/eigen.h>

#include "testing.h"

using namespace weft;
using namespace weft::testing;

namespace {

using V = const Value&;

/// Checks the values against the dense Jacobian. The pattern may have `spare` entries beyond that one's nonzeros.
SparseDerivative check_as_dense(const Sizes& sizes, const std::function<Value(V)>& function, int64_t spare = 0) {
  const Value x = Graph().input("x", f64, shape_of(sizes)), y = function(x);
  SparseDerivative sparse = sparse_jacobian(y, x);
  const std::vector<Tensor> results = compile({x}, {sparse.values, jacobian(y, x)})(Rng(1).uniform(sizes, 0.2, 1, f64));
  const Tensor dense = results[1].reshaped({sparse.pattern.rows, sparse.pattern.columns});
  check_close(from_eigen(as_eigen<double>(sparse.pattern, results[0]).toDense()), dense, 1e-9);
  CHECK(results[0].count() == dense.count() - std::ranges::count(dense.data<double>(), 0.0) + spare);
  return sparse;
}

Value shifted_sum(V u) {
  const Value padded = pad(u, {1, 1}, {1, 1});
  const auto part = [&](int64_t row, int64_t column) {
    return slice(padded, {.axes = {0, 1}, .starts = {row, column}, .ends = {row + u.dim(0), column + u.dim(1)}});
  };
  return part(0, 1) + part(2, 1) + part(1, 0) + part(1, 2) - 4 * u;
}

}  // namespace

TEST_CASE("Bratu's Jacobian takes at most 7 colours, however its stencil is written") {
  const std::vector<std::function<Value(V)>> laplacians{
      shifted_sum,
      [](V u) {
        return reshape(
            conv2d(unsqueeze(u, {0}), doubles({0, 1, 0, 1, -4, 1, 0, 1, 0}, {1, 1, 3, 3}), {}, {.padding = 1}),
            u.shape());
      },
      [](V u) {
        const Value places = arange(u.graph(), u.dim(0)), gap = abs(unsqueeze(places, {1}) - places);
        const Value second = cast(gap == 1, f64) - 2 * cast(gap == 0, f64);
        return matmul(second, u) + matmul(u, second);
      }};
  for (const auto& laplacian : laplacians)
    CHECK(check_as_dense({12, 12}, [&](V u) { return laplacian(u) + 0.01 * exp(u); }).colours <= 7);
}

TEST_CASE("the pattern follows each family of ops exactly") {
  const Tensor places = Tensor::from<int64_t>({3, 0, 3, -1});
  const std::vector<std::function<Value(V)>> functions{
      [](V x) { return sin(flip(transpose(x), {0})) * 2; },
      [](V x) { return sum(square(x), 1); },
      [](V x) { return x - mean(x, 0); },
      [](V x) { return cumsum(x * x, 1); },
      [](V x) { return softmax(x) + layer_norm(x); },
      [](V x) {
        return concat({select(x, 0, 1), select(x, 1, 2) * select(x, 1, 0)});
      },
      [](V x) { return tril(x) * stop_gradient(flip(x, {0})); },
      [&](V x) { return gather(x, places, 1) * index_add(x, places, x * x); },
      [](V x) { return matmul(x, x); },
      [](V x) { return avg_pool2d(unsqueeze(x, {0}), 2, {.stride = 1}); },
      [](V x) {
        return vmap(x, [](V row) {
          return solve(reshape(row, {2, 2}) + eye(row.graph(), 2, f64), slice(row, 0, 2));
        })[0];
      },
      [](V x) {
        return vmap(x, [](V row) {
          return while_loop(
              row, [](V y) { return sum(y) > 1; }, [](V y) { return y * y; }, {1'000'000});
        })[0];
      },
      [](V x) {
        return scan(select(x, 0, 0), x,
                    [](const Values& s, const Values& row) {
                      return ScanResult{{s[0] * row[0]}, {s[0]}};
                    })
            .outputs[0];
      },
      [](V x) { return fixed_point([&](V y) { return 0.5 * cos(y * x); }, zeros_like(x)); },
      [](V x) { return zeros_like(x) + floor(x); }};
  for (size_t k = 0; k < functions.size(); ++k) {
    CAPTURE(k);
    check_as_dense({4, 4}, functions[k]);
  }
}

TEST_CASE("the pattern holds whatever the run decides") {
  check_as_dense(
      {4},
      [](V x) {
        return cond(
            sum(x) > 0, [&] { return x * x; }, [&] { return flip(x, {0}); });
      },
      4);
  check_as_dense(
      {3, 4}, [](V x) { return take_along_axis(x, argmax(x, 1, true), 1); }, 9);
}

TEST_CASE("a dense row and a dense column cost a colour each") {
  CHECK(check_as_dense({50}, [](V x) { return concat({sin(x), sum(x * x, 0, true)}); }).colours == 2);
  CHECK(check_as_dense({50}, [](V x) { return x * select(x, 0, 0); }).colours == 2);
  CHECK(check_as_dense({50}, [](V x) { return concat({x * select(x, 0, 0), sum(x * x, 0, true)}); }).colours == 3);
}

TEST_CASE("a sparse Hessian gives its lower triangle, and can be differentiated") {
  const Value x = Graph().input("x", f64, {3}), head = slice(x, 0, 2);
  const SparseDerivative hessian =
      sparse_hessian(sum(square(slice(x, 1, 3) - square(head))), x, {.lower_triangle = true});
  CHECK(hessian.pattern.row_indices == std::vector{0, 1, 1, 2, 2});
  CHECK(hessian.pattern.column_indices == std::vector{0, 0, 1, 1, 2});
  CHECK(hessian.pattern.column_starts == std::vector{0, 2, 4, 5});
  check_close(compile({x}, {hessian.values})(doubles({1, 2, 3}))[0], doubles({4, -4, 38, -8, 2}));
  CHECK(gradcheck({x}, {hessian.values}, {doubles({1, 2, 3})}));
}

TEST_CASE("a sparse derivative names what is wrong") {
  const Value x = Graph().input("x", f64, {"n"}), fixed = x.graph().input("fixed", f64, {3});
  check_mentions(error_of([&] { sparse_jacobian(sin(x), x); }),
                 {"sparse_jacobian", "constant sizes", "sparse_test.cc"});
  check_mentions(error_of([&] { sparse_hessian(sin(fixed), fixed); }), {"sparse_hessian", "0-D"});
  check_mentions(error_of([&] { sparse_jacobian(sin(fixed), slice(fixed, 0, 2)); }), {"nothing reads"});
}

TEST_CASE("a Jacobian by several values, or in chunks, is the same in both modes") {
  const Graph graph;
  const Parameter weight(Rng(0).normal({3}, 0, 1, f64));
  for (const Dim& rows : {Dim(40'000), Dim("n")}) {
    const Value x = graph.input("x", f64, {7}), data = graph.input("data", f64, {rows, 1});
    const Value y = sum(sin(data * x), 0) * sum(square(graph.read(weight)));
    const Values wrt{x, graph.read(weight)}, forward = jacobian(y, wrt, {AutodiffMode::forward});
    const Value diagonal = eye(graph, 7, f64) * grad(y, x);
    const std::vector<Tensor> results = compile({x, data}, {forward[0], jacobian(y, x, {AutodiffMode::reverse}),
                                                            diagonal, forward[1], jacobian(y, Parameters{weight})[0]})(
        Rng(1).normal({7}, 0, 1, f64), Rng(2).normal({40'000, 1}, 0, 1, f64));
    check_close(results[0], results[2], 1e-12);
    check_close(results[1], results[2], 1e-12);
    check_close(results[3], results[4], 1e-12);
  }
}

TEST_CASE("a large Jacobian's arena does not grow with its directions") {
  const Value x = Graph().input("x", f32, {500}), hidden = tanh(unsqueeze(x, {1}) * x);
  CHECK(compile({x}, {jacobian(matmul(hidden, x), x)}).plan({Tensor(f32, {500})}).arena_bytes < 10'000'000);
}
