// Long graphs need no deep stack, and long lives need no more memory than short ones.
#include <malloc.h>
#include <pthread.h>

#include "guest/trainer.h"

using namespace weft;
using namespace weft::testing;

namespace {

void run_on_stack(size_t bytes, std::function<void()> action) {
  const auto start = [](void* erased) -> void* {
    CHECK_NOTHROW((*static_cast<std::function<void()>*>(erased))());
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, bytes);
  pthread_t thread{};
  REQUIRE(pthread_create(&thread, &attributes, start, &action) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

int64_t heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

/// How many bytes the heap gains over the calls of `step` that follow the first tenth.
int64_t growth_over(int64_t count, const std::function<void(int64_t)>& step) {
  int64_t settled = 0;
  for (int64_t k = 0; k < count; ++k) {
    if (k == count / 10) settled = heap_bytes();
    step(k);
  }
  return heap_bytes() - settled;
}

Program regression_step(const std::string& backend) {
  const Rng rng(0);
  const nn::Linear layer(1, 2, rng);
  const Value x = Graph().input("x", f32, {"batch", 1}), loss = mean(square(layer(x) - 1));
  return compile({x}, {loss},
                 {.updates = optim::Adam(layer.parameters()).minimize(loss), .backend = backend, .threads = 1});
}

}  // namespace

TEST_CASE("a chain of a million nodes is built, differentiated, run and destroyed on a stack of 256 KB") {
  constexpr int links = 1'000'000;
  std::vector<Tensor> results;
  run_on_stack(256 << 10, [&] {
    const Value x = Graph().input("x", f64, {});
    Value y = x;
    for (int k = 0; k < links; ++k) y = sin(y);
    results = compile({x}, {y, grad(y, x)}, {.threads = 1})(Tensor::full(f64, {}, 1));
  });
  double y = 1, slope = 1;
  for (int k = 0; k < links; ++k) slope *= std::cos(std::exchange(y, std::sin(y)));
  CHECK(results.at(0).item<double>() / y == doctest::Approx(1).epsilon(1e-8));
  CHECK(results.at(1).item<double>() / slope == doctest::Approx(1).epsilon(1e-8));
}

TEST_CASE("a million steps take no more memory than the first") {
  Program step = regression_step(Backend::automatic);
  const Tensor batch = Rng(1).normal({4, 1});
  CHECK(growth_over(1'000'000, [&](int64_t /*k*/) { step(batch); }) < 64 << 10);
}

TEST_CASE("10,000 batch sizes take no more memory than the first thousand") {
  for (const std::string& backend : host_backends()) {
    INFO(backend);
    Program step = regression_step(backend);
    // The sizes are scattered, so that the plans which are kept are about as large at any time.
    CHECK(growth_over(10'000, [&](int64_t k) { step(Tensor(f32, {1 + k * 6181 % 10'000, 1})); }) < 1 << 20);
  }
}
