#include "testing.h"

using namespace weft;
using namespace weft::testing;

namespace {

std::string line(int number) { return "errors_test.cc:" + std::to_string(number); }

}  // namespace

TEST_CASE("a wrong shape throws where it is written, with the op, the shapes and the line") {
  const Graph graph;
  const Value x = graph.input("x", f32, {"batch", 784}), w = graph.input("w", f32, {256, 10});
  check_mentions(error_of([&] { matmul(x, w); }), {"matmul", "f32[batch, 784]", "f32[256, 10]", line(__LINE__)});
  check_mentions(error_of([&] { x + w; }), {"add", "f32[batch, 784]", "f32[256, 10]", line(__LINE__)});
  check_mentions(error_of([&] { squeeze(w, {5}); }), {"squeeze", "5", line(__LINE__)});
}

TEST_CASE("a mismatch that only the real sizes show blames the same line") {
  const Graph graph;
  const Value x = graph.input("x", f32, {2, "n"}), y = graph.input("y", f32, {"m", 2});
  const std::pair product{matmul(x, y), __LINE__};
  Program program = compile({x, y}, {product.first});
  CHECK(program(Tensor(f32, {2, 3}), Tensor(f32, {3, 2}))[0].sizes() == Sizes{2, 2});
  check_mentions(error_of([&] {
                   program(Tensor(f32, {2, 3}), Tensor(f32, {4, 2}));
                 }),
                 {"matmul", "f32[2, 3]", "f32[4, 2]", line(product.second)});
}

TEST_CASE("inputs that do not fit are refused by name") {
  const Graph graph;
  const Value x = graph.input("pixels", f32, {"batch", 3}), y = graph.input("labels", f32, {"batch"});
  Program program = compile({x, y}, {sum(x, 1) + y});
  check_mentions(error_of([&] { program(Tensor(f32, {2, 4}), Tensor(f32, {2})); }), {"pixels", "f32[2, 4]"});
  check_mentions(error_of([&] { program(Tensor(f64, {2, 3}), Tensor(f32, {2})); }), {"pixels", "f64"});
  check_mentions(error_of([&] { program(Tensor(f32, {2, 3}), Tensor(f32, {5})); }), {"batch", "2", "5"});
  check_mentions(error_of([&] { program(Tensor(f32, {2, 3})); }), {"2", "1"});
  check_mentions(error_of([&] { compile({x}, {sum(x, 1) + y}); }), {"labels"});
}

TEST_CASE("a kernel that is missing in strict mode names its key and the keys that exist") {
  if (!has_backend(Backend::onednn)) return;
  const Value x = Graph().input("x", f64, {2, 2});
  const Tensor input(f64, {2, 2});
  check_mentions(error_of([&] { compile({x}, {matmul(x, x)}, {.backend = Backend::onednn, .strict = true})(input); }),
                 {"(matmul, onednn", "float64", "(matmul, onednn, row_major, float32"});
  CHECK(compile({x}, {matmul(x, x)}, {.backend = Backend::onednn}).plan({input}).fallbacks ==
        std::vector<std::string>{"matmul"});
}

TEST_CASE("an unknown backend is refused with those that exist") {
  const Value x = Graph().input("x", f32, {});
  check_mentions(error_of([&] { compile({x}, {-x}, {.backend = "tpu"}); }), {"tpu", "cpu"});
}
