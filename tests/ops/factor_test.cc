#include "testing.h"

using namespace weft;
using namespace weft::testing;

TEST_CASE("the determinant has right derivatives at singular matrices") {
  const Value a = Graph().input("a", f64, {3, 3});
  for (const Tensor& point :
       {Tensor(f64, {3, 3}), Tensor::full(f64, {3, 3}, 2), doubles({1, 2, 3, 4, 5, 6, 7, 8, 9}, {3, 3})})
    CHECK(gradcheck({a}, {det(a)}, {point}, {.order = 3}));
}

TEST_CASE("the derivative of vectors at repeated values is NaN, even where rounding parts them") {
  const Graph graph;
  const Value q = qr(graph.constant(Rng(0).normal({3, 3}, 0, 1, f64))).q;
  const Value a = matmul(q * doubles({2, 2, 5}), transpose(q));
  for (const Value& vectors : {eigh(a).vectors, svd(a).u})
    CHECK(evaluate(all(isnan(grad(sum(vectors), a)))).item<bool>());
  check_close(evaluate(grad(sum(eigh(a).values), a)), evaluate(eye(graph, 3, f64)), 1e-14);
  CHECK(evaluate(any(isnan(lstsq(full(graph, {3, 2}, 0.1, f64), doubles({1, 2, 3}))))).item<bool>());
  CHECK(evaluate(all(isnan(svd(a / 0.0).s))).item<bool>());
}

namespace {

struct Namesake {
  static constexpr auto signature = "det(a) -> d";
  TensorType infer(const TensorType& a) const { return a; }
  Value decompose(const Value& a) const { return -a; }
};

}  // namespace

TEST_CASE("an op of the user's gets no kernel of a built-in namesake") {
  check_close(evaluate(apply_op(Namesake{}, {Graph().constant(doubles({1, 2}))})), doubles({-1, -2}));
}
