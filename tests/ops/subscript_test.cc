#include <sstream>

#include "testing.h"

using namespace weft;
using namespace weft::testing;

namespace {

void check_picks(const Tensor& got, const Sizes& sizes, const std::vector<int>& elements) {
  CHECK(got.sizes() == sizes);
  CHECK(got.to_vector<int>() == elements);
}

Tensor ids(const std::vector<int64_t>& numbers) { return Tensor::from(numbers); }

}  // namespace

TEST_CASE("subscripts pick what NumPy's do") {
  const Tensor x = evaluate(reshape(arange(Graph(), 24), {2, 3, 4}));
  check_picks(x[-1][0], {4}, {12, 13, 14, 15});
  check_picks(x[{1, 2, -2}], {}, {22});
  check_picks(x[{range(), range(1), range({}, {}, -3)}], {2, 2, 2}, {7, 4, 11, 8, 19, 16, 23, 20});
  check_picks(x[{0, ellipsis, new_axis, 1}], {3, 1}, {1, 5, 9});
  check_picks(x[{range(), ids({0, -1}), ids({1, 3})}], {2, 2}, {1, 11, 13, 23});
  check_picks(x[{1, range(), ids({0, 3})}], {2, 3}, {12, 16, 20, 15, 19, 23});
  check_picks(x[{ids({1, 0}).reshaped({2, 1}), 0, ids({1, 2})}], {2, 2}, {13, 14, 1, 2});
  check_mentions(error_of([&] { x[2]; }), {"position 2", "subscript_test.cc"});
  check_mentions(error_of([&] { x[{0, 0, 0, 0}]; }), {"too many"});
  check_mentions(error_of([&] { x[{0, ids({3}), ids({0})}]; }), {"out of range"});
  check_mentions(error_of([&] { x[Tensor(boolean, {2})]; }), {"mask"});
  static_assert(!std::is_assignable_v<decltype(x[0]), Tensor>);
}

TEST_CASE("updated stores at a subscript, and has gradients by both") {
  const Tensor x(f64, {2, 3});
  check_picks(updated(x, -1, 7), {2, 3}, {0, 0, 0, 7, 7, 7});
  check_picks(updated(x, {ellipsis, range(0, {}, 2)}, doubles({1, 2})), {2, 3}, {1, 0, 2, 1, 0, 2});
  check_picks(updated(x, {0, ids({1, 1})}, doubles({1, 2})), {2, 3}, {0, 2, 0, 0, 0, 0});
  check_picks(updated(x, Tensor::from<bool>({true, false}), 1), {2, 3}, {1, 1, 1, 0, 0, 0});
  const Graph graph;
  const Value a = graph.input("a", f64, {"n", 3}), b = graph.input("b", f64, {2});
  CHECK(gradcheck({a, b}, {square(updated(a, {-1, range(1)}, b))}, {Rng(0).normal({4, 3}, 0, 1, f64), doubles({1, 2})},
                  {.order = 2}));
}

TEST_CASE("what people guess compiles, and means what they expect") {
  const Value x = Graph().constant(doubles({1, 2, 3, 4, 5}));
  check_picks(evaluate(stack({x[1], 0.0, 9})), {3}, {2, 0, 9});
  check_picks(evaluate(clip(x, x[1], 4)), {5}, {2, 2, 3, 4, 4});
  check_picks(evaluate(squeeze(transpose(unsqueeze(x, 0), 0, 1), 1)), {5}, {1, 2, 3, 4, 5});
  check_picks(evaluate(chunk(x, 3)[2]), {1}, {5});
  check_picks(evaluate(solve(diag_embed(x[range(0, 2)]), doubles({4, 4}))), {2}, {4, 2});
  std::ostringstream text;
  text << doubles({0.5});
  CHECK(text.str() == "f64[1] {0.5}");
}
