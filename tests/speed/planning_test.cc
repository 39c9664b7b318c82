
#include <algorithm>
#include <ctime>
#include <limits>
#include <utility>

#include "testing.h"

using namespace weft;

namespace {

/// The processor time to build, differentiate, plan and run an unrolled recurrence with about so many nodes forward.
double seconds_to_plan(int64_t nodes, Optimizations optimizations = {}) {
  const std::clock_t start = std::clock();
  const Value x = Graph().input("x", f32, {4, 8});
  const Value weight = x.graph().read(Parameter(Tensor(f32, {8, 8})));
  Value h = x;
  for (int64_t made = 0; made < nodes; made += 4) h = tanh(matmul(h, weight) + x) * h;
  compile({x}, {grad(sum(h), weight)}, {.threads = 1, .optimizations = optimizations})(Tensor(f32, {4, 8}));
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

/// How many times as long ten times the work takes, at the best of three tries.
double growth(int64_t count, const std::function<void(int64_t)>& work) {
  const auto seconds = [&](int64_t times) {
    double best = std::numeric_limits<double>::infinity();
    for (int attempt = 0; attempt < 3; ++attempt) {
      const std::clock_t start = std::clock();
      work(times);
      best = std::min(best, static_cast<double>(std::clock() - start));
    }
    return best;
  };
  const double ratio = seconds(10 * count) / seconds(count);
  MESSAGE("ten times the work takes ", ratio, " times as long");
  return ratio;
}

/// A walk over the whole graph in each call would make it near 100. Caches and other tests add to the 10.
constexpr double linear_growth = 25;

}  // namespace

TEST_CASE("ten times the nodes take about ten times as long to differentiate and plan") {
  const double small = seconds_to_plan(10'000), large = seconds_to_plan(100'000);
  MESSAGE("10,000 nodes: ", small, " s; 100,000 nodes: ", large, " s");
  // A quadratic pass would make it near 100.
  CHECK(large < 25 * small);
  // These tensors are a little too large to gain as scalars, and finding that out must stay cheap.
  CHECK(large < 2 * seconds_to_plan(100'000, {.scalars = false}));
}

TEST_CASE("planning is linear in the number of scalar ops") {
  const double ratio = growth(5000, [](int64_t count) {
    const Value x = Graph().input("x", f64, {2});
    Value a = x[0], b = x[1];
    for (int64_t made = 0; made < count; made += 4) a = 0.5 * std::exchange(b, a * b + a) - a;
    compile({x}, {a}, {.threads = 1})(Tensor(f64, {2}));
  });
  CHECK(ratio < linear_growth);
}

TEST_CASE("each call of grad costs what it touches") {
  const double ratio = growth(1000, [](int64_t count) {
    const Value x = Graph().input("x", f32, {3});
    for (int64_t k = 0; k < count; ++k) grad(sum(sin(x * k)), x);
  });
  CHECK(ratio < linear_growth);
}

TEST_CASE("each call of evaluate costs what it touches") {
  const double ratio = growth(300, [](int64_t count) {
    const Value x = Graph().constant(Tensor(f32, {3}));
    for (int64_t k = 0; k < count; ++k) evaluate(sum(sin(x * k)), {.threads = 1});
  });
  CHECK(ratio < linear_growth);
}

TEST_CASE("minimize is linear in the number of layers") {
  const double ratio = growth(500, [](int64_t count) {
    Parameters weights;
    Value h = Graph().input("x", f32, {2});
    for (int64_t k = 0; k < count; ++k) h = tanh(h * weights.emplace_back(Tensor(f32, {2})));
    CHECK(std::ssize(optim::Adam(weights).minimize(sum(h)).writes()) > count);
  });
  CHECK(ratio < linear_growth);
}
