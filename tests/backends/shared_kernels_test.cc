// Equal steps share a prepared kernel. These are steps that are nearly equal.
#include "testing.h"

using namespace weft;
using namespace weft::testing;

TEST_CASE("steps that differ only in the order of operands, in strides or in sizes each give their own result") {
  const Graph graph;
  const Value x = graph.input("x", f32, {2, 2}), y = graph.input("y", f32, {2, 2}), z = graph.input("z", f32, {2, 2});
  const Value row = graph.input("row", f32, {2});
  const Values inputs{x, y, z, row};
  const Values outputs{x * y - z, x - y * z, y - z * x, x / y, x / transpose(y, {1, 0}), x / row, row / x};
  const Rng rng(0);
  const std::vector<Tensor> batch{rng.normal({2, 2}), rng.normal({2, 2}), rng.normal({2, 2}), rng.normal({2})};
  const std::vector<Tensor> together = compile(inputs, outputs)(batch);
  for (size_t k = 0; k < outputs.size(); ++k) check_close(together[k], compile(inputs, {outputs[k]})(batch)[0], 0);
}
