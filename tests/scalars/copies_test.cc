#include <thread>

#include "dynamics.h"
#include "testing.h"

using namespace weft;
using namespace weft::testing;

TEST_CASE("copies of a Program run on several threads at once, and outlive it") {
  for (const bool scalars : {true, false}) {
    const bench::Dynamics model = bench::make_dynamics("kalman");
    std::optional<Program> original =
        compile(model.inputs, model.outputs, {.threads = 1, .optimizations = {.scalars = scalars}});
    const double expected = bench::checksum((*original)(model.point));
    std::vector<Program> copies(3, *original);
    original.reset();
    std::vector<int> right(copies.size());
    std::vector<std::jthread> threads;
    threads.reserve(copies.size());
    for (size_t k = 0; k < copies.size(); ++k) {
      threads.emplace_back([&, k] {
        for (int run = 0; run < 20; ++run) right[k] += bench::checksum(copies[k](model.point)) == expected ? 1 : 0;
      });
    }
    threads.clear();
    CHECK(right == std::vector<int>(3, 20));
  }
}

TEST_CASE("a copy shares the parameters, and plans for new sizes") {
  const Value x = Graph().input("x", f32, {"n"});
  const Parameter total(Tensor(f32, {}));
  Program first = compile({x}, {}, {.updates = assign(total, total + sum(x))});
  first(Tensor::full(f32, {2}, 1));
  Program second = first;
  second(Tensor::full(f32, {2}, 1));
  second(Tensor::full(f32, {5}, 1));
  CHECK(total.value().item<float>() == 9);
}
