// Where the devices' libraries and drivers need care.
#include "tested_device.h"

using namespace weft;
using namespace weft::testing;

namespace {

TEST_CASE("each matrix of a large batched product is its own") {
  // The stand-in's plain loops would take minutes.
  if (tested_device() != Backend::xpu || !has_device()) return;
  const Graph graph;
  const Value x = graph.input("x", f32, {2, 896, 896}), y = graph.input("y", f32, {2, 896, 896});
  const std::vector<Tensor> batch{Rng(0).normal({2, 896, 896}), Rng(1).normal({2, 896, 896})};
  const auto product_on = [&](const char* backend) {
    return compile({x, y}, {matmul(x, y)}, {.backend = backend})(batch)[0];
  };
  check_close(product_on(Backend::xpu), product_on(Backend::cpu));
}

TEST_CASE("a loop of very many steps runs again and again") {
  if (!has_device()) return;
  const auto count = [](const Values& v) {
    return scan({v[0]}, {}, [](const Values& state, const Values&) { return ScanResult{{state[0] + 1}}; },
                {.length = 25'000})
        .state;
  };
  check_as_on_cpu(count, {Tensor(f32, {1})});
}

std::optional<Program> outliving_main;

TEST_CASE("a global Program that has used the device's BLAS is destroyed without a crash") {
  if (!has_device()) return;
  const Graph graph;
  const Value x = graph.input("x", f32, {64, 64});
  outliving_main = compile({x}, {matmul(x, x)}, {.backend = tested_device()});
  check_close((*outliving_main)({Tensor::full(f32, {64, 64}, 1)})[0], Tensor::full(f32, {64, 64}, 64));
}

}  // namespace
