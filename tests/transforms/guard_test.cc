// An element that `where` does not select adds nothing to any derivative.
#include <algorithm>
#include <cmath>

#include "testing.h"

using namespace weft;
using namespace weft::testing;

namespace {

using V = const Value&;

/// Checks three orders of derivatives of the sum, in both modes, against those of a function without NaN.
void check_guarded(const std::function<Value(V, V)>& risky, const std::function<Value(V, V)>& safe, DType dtype = f64) {
  const Graph graph;
  const Values inputs{graph.input("x", dtype, {"n"}), graph.input("w", dtype, {})};
  const auto derivatives = [&](Value y) {
    Values all;
    for (int order = 0; order < 3; ++order) {
      const Values slopes = grad(y, inputs);
      all.insert(all.end(), {slopes[0], slopes[1], jvp(y, inputs, {cos(inputs[0]), inputs[1]})});
      y = order == 1 ? all.back() : sin(slopes[0]) * slopes[1];
    }
    return compile(inputs, all)(doubles({-4, 0, 0.5, 2}).to(dtype), Tensor::full(dtype, {}, 1.5));
  };
  const std::vector<Tensor> got = derivatives(risky(inputs[0], inputs[1])),
                            expected = derivatives(safe(inputs[0], inputs[1]));
  for (size_t k = 0; k < got.size(); ++k) {
    CAPTURE(k);
    CHECK(std::ranges::all_of(got[k].to_vector<double>(), [](double number) { return std::isfinite(number); }));
    check_close(got[k], expected[k], dtype == f64 ? 1e-12 : 5e-2);
  }
}

/// The same for `side` of x where that is positive.
void check_side(const std::function<Value(V, V)>& side, DType dtype = f64) {
  check_guarded([&](V x, V w) { return where(x > 0, side(x, w), x * w); },
                [&](V x, V w) { return where(x > 0, side(where(x > 0, x, 1), w), x * w); }, dtype);
}

}  // namespace

TEST_CASE("the side that is not selected adds nothing") {
  check_side([](V x, V) { return sqrt(x); });
  check_side([](V x, V w) { return log(x) * w; });
  check_side([](V x, V w) { return log(x) * w; }, f16);
  check_side([](V x, V w) { return sin(w - sqrt(x)) / x; });
  check_side([](V x, V w) { return pow(x, w) + 0.5 * elu(log(x)); });
  check_side([](V x, V w) { return squeeze(exp(unsqueeze(log(x), {0}) * broadcast_to(w, {1, 1})), {0}); });
  check_side([](V x, V w) { return where(x > 1, log(x - 1), sqrt(x) * w); });
  check_side([](V x, V) { return cast(sqrt(cast(x, f32)), f64); });
}

TEST_CASE("a value that several choices read is guarded by them all") {
  const auto twice = [](V x, V root, V w) { return where(x > 0, root, w) * where(x > 1, root * w, x); };
  check_guarded([&](V x, V w) { return twice(x, sqrt(x), w); },
                [&](V x, V w) { return twice(x, sqrt(where(x > 0, x, 1)), w); });
}

TEST_CASE("a weight that no selected element reads gets nothing") {
  check_guarded([](V x, V w) { return where(x > 9, log(-w) * x, x * w); }, [](V x, V w) { return x * w; });
}

TEST_CASE("the guard holds under vmap") {
  const auto side = [](V x, V w) { return where(x > 0, log(x) * w, x); };
  check_guarded([&](V x, V w) { return vmap(x, [&](V a) { return side(a, w); })[0]; }, side);
}

TEST_CASE("other zeros hide nothing, and neither does a path around the choice") {
  const Graph graph;
  const Value x = graph.constant(doubles({0})), negative = graph.constant(doubles({-4})), root = sqrt(negative);
  const auto is_nan = [](V y, V by) { return std::isnan(evaluate(grad(y, by)).item<double>()); };
  CHECK(is_nan(square(sqrt(x)), x));
  CHECK(is_nan(0 * root, negative));
  CHECK(is_nan(where(negative > 0, root, 0) + 0 * root, negative));
  CHECK(is_nan(where(negative < 0, root, 0), negative));
  CHECK(is_nan(where(x == 0, square(sqrt(x)), 0), x));
}
