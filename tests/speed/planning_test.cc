#include <ctime>

#include "testing.h"

using namespace weft;

namespace {

/// The processor time to build, differentiate, plan and run an unrolled recurrence with about so many nodes forward.
double seconds_to_plan(int64_t nodes) {
  const std::clock_t start = std::clock();
  const Value x = Graph().input("x", f32, {4, 8});
  const Value weight = x.graph().read(Parameter(Tensor(f32, {8, 8})));
  Value h = x;
  for (int64_t made = 0; made < nodes; made += 4) h = tanh(matmul(h, weight) + x) * h;
  compile({x}, {grad(sum(h), weight)}, {.threads = 1})(Tensor(f32, {4, 8}));
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

}  // namespace

TEST_CASE("ten times the nodes take about ten times as long to differentiate and plan") {
  const double small = seconds_to_plan(10'000), large = seconds_to_plan(100'000);
  MESSAGE("10,000 nodes: ", small, " s; 100,000 nodes: ", large, " s");
  // A quadratic pass would make it near 100.
  CHECK(large < 25 * small);
}
