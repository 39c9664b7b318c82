#include "testing.h"

using namespace weft;
using namespace weft::testing;

namespace {

struct Classifier {
  Rng rng{0};
  Parameter hidden{rng.normal({64, 16})}, head{rng.normal({5, 64}, 0, 0.1)};
  Graph graph;
  Value x = graph.input("x", f32, {"batch", 16}), y = graph.input("y", i64, {"batch"});
  Value loss = cross_entropy(linear(tanh(linear(x, hidden)), head), y);
  Program step = compile({x, y}, {loss}, {.updates = optim::SGD({hidden, head}).minimize(loss), .threads = 2});

  std::vector<Tensor> batch(int64_t rows) const { return {rng.normal({rows, 16}), rng.integers({rows}, 0, 5)}; }
};

}  // namespace

TEST_CASE("the forward and the backward pass of a large batch share one tiled step, and a small batch has none") {
  Classifier model;
  CHECK(count_kernels(model.step.plan(model.batch(4096)), "tiled") == 1);
  CHECK(count_kernels(model.step.plan(model.batch(16)), "tiled") == 0);
  // Hidden values never exist for the whole batch.
  CHECK(model.step.plan(model.batch(4096)).arena_bytes < int64_t{4096} * 64 * 4 / 4);
}

TEST_CASE("an error in a tile names the user's op, and changes no parameter") {
  Classifier model;
  std::vector<Tensor> batch = model.batch(4096);
  batch[1].set(4000, 5);
  const Tensor before = model.head.value();
  check_mentions(error_of([&] { model.step(batch); }), {"cross_entropy", "index 5", "tiling_test.cc"});
  check_close(model.head.value(), before, 0);
}

TEST_CASE("a profile shows the ops inside a tiled step") {
  Classifier model;
  check_mentions(model.step.profile(model.batch(4096), 1).table(), {"gradient of linear", "tanh"});
}

TEST_CASE("the weight gradients of an unrolled loop are one kernel, and its weight is packed once each way") {
  const Rng rng(0);
  const Value x = Graph().input("x", f32, {8, 20}), weight = x.graph().read(Parameter(rng.normal({20, 20}, 0, 0.2)));
  Value h = x;
  for (int step = 0; step < 40; ++step) h = tanh(linear(h, weight));
  const Values outputs{grad(sum(h), weight)};
  const Tensor input = rng.normal({8, 20});
  Program program = compile({x}, outputs);
  CHECK(count_kernels(program.plan({input}), "product_sum") == 1);
  CHECK(count_kernels(program.plan({input}), "pack") == 2);
  check_close(program(input)[0], compile({x}, outputs, {.optimizations = Optimizations::none()})(input)[0], 1e-4);
}
