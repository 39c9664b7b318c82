#include "testing.h"

using namespace weft;
using namespace weft::testing;

TEST_CASE("large and batched systems are solved, through any strides") {
  const Rng rng(1);
  const Graph g;
  for (const DType dtype : {f64, c128}) {
    const Value m = flip(g.constant(rng.normal({3, 1, 70, 70}, 0, 1, dtype)), {-1});
    const Value b = transpose(g.constant(rng.normal({2, 5, 70}, 0, 1, dtype))), wide = broadcast_to(b, {3, 2, 70, 5});
    const Value positive = matmul(m, conj(transpose(m))) + eye(g, 70, dtype), lower = cholesky(positive);
    check_close(evaluate(matmul(m, solve(m, b))), evaluate(wide), 1e-9);
    check_close(evaluate(matmul(lower, conj(transpose(lower)))), evaluate(positive), 1e-12);
    check_close(evaluate(matmul(lower, triangular_solve(lower, b))), evaluate(wide), 1e-9);
  }
}

TEST_CASE("a right-hand side may be one vector, and a triangular solve reads only its triangle") {
  const Graph g;
  const Value a = g.constant(Tensor::from<float>({2, NAN, 1, 4}, {2, 2})), b = g.constant(Tensor::from<float>({2, 9}));
  check_close(evaluate(solve(tril(a), b)), Tensor::from<float>({1, 2}));
  check_close(evaluate(triangular_solve(a, b)), Tensor::from<float>({1, 2}));
  check_close(evaluate(grad(triangular_solve(a, b), a)), Tensor::from<float>({-0.375, 0, -0.25, -0.5}, {2, 2}));
}

TEST_CASE("a matrix that cannot be factored is named") {
  const Value a = Graph().input("a", f64, {"n", 1, 1});
  const auto error = [&](const Value& y, double second) {
    return error_of([&] { compile({a}, {y})(Tensor::from<double>({1, second}, {2, 1, 1})); });
  };
  check_mentions(error(solve(a, a), 0), {"solve: matrix 1 of the batch is singular", "solve_test.cc:"});
  for (const double second : {0.0, -1.0, std::nan("")}) {
    check_mentions(error(cholesky(a), second), {"cholesky: matrix 1", "not positive definite"});
  }
  CHECK(error(solve(a, a), std::nan("")) == "no error");
}
