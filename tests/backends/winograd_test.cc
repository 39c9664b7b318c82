#include <limits>

#include "testing.h"

using namespace weft;
using namespace weft::testing;

namespace {

/// A convolution and its three gradients.
struct Layer {
  Values inputs, outputs;
  std::vector<Tensor> batch;

  Layer(DType dtype, const Sizes& images, const Sizes& weight, const Conv2dOptions& options) {
    const Graph graph;
    const Rng rng(0);
    for (const Sizes& sizes : {images, weight, Sizes{weight[0]}}) {
      batch.push_back(rng.normal(sizes, 0, 0.3, dtype));
      inputs.push_back(graph.input("input" + std::to_string(inputs.size()), dtype, Shape(sizes.begin(), sizes.end())));
    }
    const Value y = conv2d(inputs[0], inputs[1], inputs[2], options);
    outputs = grad(sum(sin(y)), inputs);
    outputs.push_back(y);
  }

  /// Checks the results against those of the direct kernels, and returns how many of Winograd's ran.
  int64_t check(const CompileOptions& options, double tolerance) const {
    const std::vector<Tensor> expected =
        compile(inputs, outputs, {.backend = Backend::cpu, .optimizations = {.winograd = false}})(batch);
    Program program = compile(inputs, outputs, options);
    const std::vector<Tensor> got = program(batch);
    for (size_t k = 0; k < got.size(); ++k) check_close(got[k], expected[k], tolerance);
    const PlanSummary plan = program.plan(batch);
    return count_kernels(plan, "winograd_conv") + count_kernels(plan, "winograd_conv_grad");
  }
};

}  // namespace

TEST_CASE("Winograd's convolutions agree with the direct ones at any size, padding and number of threads") {
  const Rng rng(1);
  const auto draw = [&](int64_t low, int64_t high) { return rng.integers({}, low, high + 1).item<int64_t>(); };
  for (int round = 0; round < 48; ++round) {
    const DType dtype = round % 2 == 0 ? f32 : f64;
    const bool is_one_image = round % 4 < 2;
    const int64_t side = is_one_image ? 18 : 4, ins = draw(16, 80);
    const Sizes images{is_one_image ? 1 : draw(64, 70), ins, side + draw(0, 7), side + draw(0, 7)};
    const Layer layer(dtype, images, {draw(16, 80), ins, 3, 3}, {.padding = {draw(0, 2), draw(0, 2)}});
    CAPTURE(round);
    const CompileOptions options{.threads = 1 + round % 3, .optimizations = {.tile = round % 8 < 4}};
    CHECK(layer.check(options, dtype == f32 ? 1e-5 : 1e-13) == 3);
  }
}

TEST_CASE("other convolutions stay direct") {
  const Sizes images{8, 32, 16, 16};
  CHECK(Layer(f64, images, {32, 32, 3, 3}, {.stride = {1, 2}}).check({}, 0) == 0);
  CHECK(Layer(f64, images, {32, 32, 3, 3}, {.dilation = {2, 1}}).check({}, 0) == 0);
  CHECK(Layer(f64, images, {32, 32, 3, 3}, {.padding = 3}).check({}, 0) == 0);
  CHECK(Layer(f64, images, {32, 16, 3, 3}, {.groups = 2}).check({}, 0) == 0);
  CHECK(Layer(f64, images, {32, 32, 3, 2}, {}).check({}, 0) == 0);
}

TEST_CASE("a NaN in a patch reaches only the windows that hold it") {
  Layer layer(f32, {1, 16, 20, 20}, {16, 16, 3, 3}, {.padding = 1});
  layer.batch[0].set(5 * 20 + 5, std::numeric_limits<float>::quiet_NaN());
  const Value y = layer.outputs.back();
  Program count = compile(layer.inputs, {sum(cast(y != y, i64))});
  CHECK(count_kernels(count.plan(layer.batch), "winograd_conv") == 1);
  CHECK(count(layer.batch)[0].item<int64_t>() == 16 * 9);
}

TEST_CASE("infinite and huge numbers give what the direct formula gives") {
  const double infinity = std::numeric_limits<double>::infinity();
  for (const DType dtype : {f32, f64}) {
    for (const Sizes& images : {Sizes{1, 40, 21, 19}, Sizes{64, 16, 7, 7}}) {
      for (const size_t operand : {0, 1, 3}) {
        for (const double number : {infinity, dtype == f32 ? 2e38 : 1e308}) {
          INFO(to_string(dtype), ", ", images[0], " images, operand ", operand, ", ", number);
          Layer layer(dtype, images, {24, images[1], 3, 3}, {.padding = 1});
          const Value y = layer.outputs.back();
          layer.inputs.push_back(y.graph().input("dout", dtype, y.shape()));
          layer.batch.push_back(Rng(1).normal({images[0], 24, images[2], images[3]}, 0, 1, dtype));
          layer.outputs = grad(sum(y * layer.inputs[3]), Values{layer.inputs[0], layer.inputs[1]});
          layer.outputs.push_back(y);
          // The sum of these two overflows, and none of their products does.
          for (Tensor& tensor : layer.batch) tensor = evaluate(0.1 * Graph().constant(tensor));
          for (const int64_t place : {22, 23}) layer.batch[operand].set(place, number);
          CHECK(layer.check({.threads = 2}, dtype == f32 ? 1e-5 : 1e-13) == 3);
        }
      }
    }
  }
}

TEST_CASE("Winograd's kernels take a constant view as the weight, and serve a transposed convolution") {
  Layer layer(f64, {2, 16, 15, 15}, {16, 16, 3, 3}, {});
  const Value& x = layer.inputs[0];
  const Value weight = transpose(x.graph().constant(layer.batch[1]), {1, 0, 3, 2});
  layer.outputs = {conv2d(x, weight), conv2d_transpose(x, weight)};
  CHECK(layer.check({}, 1e-13) == 2);
}

TEST_CASE("a weight that several convolutions share is transformed once each way") {
  Layer layer(f64, {2, 16, 16, 16}, {16, 16, 3, 3}, {});
  Value h = layer.inputs[0];
  for (int step = 0; step < 3; ++step) h = tanh(conv2d(h, layer.inputs[1], layer.inputs[2], {.padding = 1}));
  layer.outputs = grad(sum(h), layer.inputs);
  CHECK(layer.check({}, 1e-12) == 9);
  CHECK(count_kernels(compile(layer.inputs, layer.outputs).plan(layer.batch), "winograd_weight") == 2);
}
