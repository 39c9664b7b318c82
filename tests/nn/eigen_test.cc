#include <weft/eigen.h>

#include "testing.h"

using namespace weft;
using namespace weft::testing;

TEST_CASE("Eigen: matrices come in by rows, and a tensor is seen without a copy") {
  const Eigen::Matrix<float, 2, 3> matrix{{1, 2, 3}, {4, 5, 6}};
  Tensor tensor = from_eigen(matrix);
  check_close(tensor, Tensor::from<float>({1, 2, 3, 4, 5, 6}, {2, 3}), 0);
  check_close(from_eigen(matrix.row(1)), Tensor::from<float>({4, 5, 6}), 0);
  as_eigen<float>(tensor)(1, 0) = 9;
  CHECK(tensor.at(3).as<float>() == 9);
  check_mentions(error_of([] { as_eigen<float>(Tensor(f32, {1, 2, 3})); }), {"more than two axes"});
  check_mentions(error_of([] { as_eigen<float>(Tensor(f64, {1})); }), {"f64"});
}

TEST_CASE("a Program reads and writes the user's own memory") {
  std::vector<float> in{1, 2}, out(2);
  const std::vector<Tensor> inputs{Tensor::over(in, {2})};
  std::vector<Tensor> outputs{Tensor::over(out, {2})};
  const Value x = Graph().input("x", f32, {2});
  in[1] = 5;
  compile({x}, {x * x}).run(inputs, outputs);
  CHECK(out == std::vector<float>{1, 25});
}
