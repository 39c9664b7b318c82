// Corners where a plain formula departs from PyTorch, whose answers these are.
#include "testing.h"

using namespace weft;
using namespace weft::testing;

namespace {

Tensor floats(const std::vector<float>& numbers) { return Tensor::from(numbers); }

}  // namespace

TEST_CASE("a row of softmax with positive infinity is all NaN") {
  const Graph g;
  const Value x = g.input("x", f32, {3});
  for (const Tensor& y : compile({x}, {softmax(x), log_softmax(x)})(floats({1, INFINITY, 2}))) {
    check_close(y, floats({NAN, NAN, NAN}));
  }
}

TEST_CASE("huber_loss has a finite gradient at an infinite gap, and no curvature at delta") {
  const Value x = Graph().constant(floats({-INFINITY, 1, 0.5, 0}));
  const Value dx = grad(huber_loss(x, zeros_like(x), LossReduction::sum), x);
  check_close(evaluate(dx), floats({-1, 1, 0.5, 0}));
  check_close(evaluate(grad(dx, x)), floats({0, 0, 1, 1}));
}

TEST_CASE("atan2 has a zero gradient at the origin") {
  const Value x = Graph().constant(floats({0, 1}));
  check_close(evaluate(grad(atan2(x, x * x), x)), floats({0, -0.5}));
}

TEST_CASE("the divisor of remainder has a gradient at 0 and at infinity") {
  const Value y = Graph().constant(floats({0, INFINITY, -INFINITY, 0.3}));
  check_close(evaluate(grad(remainder(1, y), y)), floats({-INFINITY, 0, 1, -3}));
}

TEST_CASE("circular padding wraps around what a negative margin leaves") {
  const Value x = Graph().constant(floats({1, 2, 3, 4}));
  check_close(evaluate(pad(x, {1}, {-1}, {.mode = PadMode::circular})), floats({3, 1, 2, 3}));
  check_close(evaluate(pad(x, {-1}, {2}, {.mode = PadMode::circular})), floats({2, 3, 4, 2, 3}));
}
