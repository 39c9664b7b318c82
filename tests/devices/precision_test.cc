// Right numbers at the edges of float32, on the CPU's backends and on the device.

#include <algorithm>
#include <cmath>
#include <limits>

#include "tested_device.h"

using namespace weft;
using namespace weft::testing;

namespace {

using Function = std::function<Values(const Values&)>;

constexpr float infinity = std::numeric_limits<float>::infinity();

std::vector<Tensor> results_of(const Function& function, const std::vector<Tensor>& tensors,
                               const CompileOptions& options) {
  const Graph graph;
  Values inputs;
  for (const Tensor& tensor : tensors) {
    inputs.push_back(graph.input(std::to_string(inputs.size()), tensor.dtype(), tensor.type().shape));
  }
  return compile(inputs, function(inputs), options)(tensors);
}

std::vector<CompileOptions> every_route() {
  std::vector<CompileOptions> routes{{.backend = Backend::cpu, .threads = 2},
                                     {.backend = Backend::cpu, .threads = 1, .optimizations = {.tile = false}}};
  if (has_backend(Backend::onednn)) routes.push_back({.backend = Backend::onednn, .threads = 3});
  if (has_device()) routes.push_back({.backend = tested_device()});
  return routes;
}

/// Checks each element of each result against what the cpu gives in double precision, relative to its own size.
void check_as_in_float64(const Function& function, const std::vector<Tensor>& tensors, double tolerance = 1e-6,
                         const std::vector<CompileOptions>& routes = every_route()) {
  std::vector<Tensor> wide = tensors;
  for (Tensor& tensor : wide) tensor = tensor.to(tensor.dtype() == f32 ? f64 : tensor.dtype() == c64 ? c128 : i64);
  const std::vector<Tensor> expected = results_of(function, wide, {.backend = Backend::cpu});
  for (const CompileOptions& route : routes) {
    const std::vector<Tensor> results = results_of(function, tensors, route);
    for (size_t k = 0; k < results.size(); ++k) {
      const auto got = results[k].to_vector<double>(), wanted = expected[k].to_vector<double>();
      const auto [a, b] = std::ranges::mismatch(
          got, wanted, [&](double x, double y) { return x == y || std::abs(x / y - 1) <= tolerance; });
      INFO("result ", k, " on ", route.backend, " with threads: ", route.threads);
      CHECK((a == got.end() ? 0 : *a / *b - 1) == 0);
    }
  }
}

TEST_CASE("each product of an elementwise expression is rounded") {
  const auto differences = [](const Values& v) {
    // Each product has operands of its own, so that none is shared.
    return Values{v[0] * v[1] - v[2] * v[3], v[1] * v[2] + (-v[0]) * v[3]};
  };
  for (const CompileOptions& route : every_route()) {
    for (const DType dtype : {f32, f64}) {
      const Tensor a = Rng(0).normal({100}, 0, 1e4, dtype), b = Rng(1).normal({100}, 0, 1e4, dtype);
      for (const Tensor& zeros : results_of(differences, {a, b, a, b}, route))
        check_close(zeros, Tensor(dtype, {100}), 0);
    }
  }
}

TEST_CASE("long sums keep six digits along any axes") {
  const auto sums = [](const Values& v) {
    const Value blocks = reshape(v[0], {-1, 2, 2, 3});
    return Values{sum(v[0], 0),
                  mean(v[0]),
                  sum(blocks, {0, 2}),
                  sum(blocks, {0, 1, 3}),
                  sum(flip(v[0], {1}), 0),
                  sum(transpose(reshape(v[0], {-1, 40}), {1, 0}), 1),
                  cumsum(v[0], 0)};
  };
  check_as_in_float64(sums, {Tensor::full(f32, {200'000, 3}, 0.1)});
  check_as_in_float64(sums, {Tensor::full(c64, {20'000, 3}, 0.7)});
  Tensor overflowing = Tensor::full(f32, {200'000, 3}, 0.1);
  overflowing.set(1000, infinity);
  check_as_in_float64(sums, {overflowing});
}

TEST_CASE("the gradient of a bias over a million rows keeps six digits") {
  const auto gradients = [](const Values& v) {
    return Values{grad(mean(v[0] + v[1]), v[1]), grad(mean(square(v[0] - v[1])), v[1]), sum(square(v[0]) + v[1], 0)};
  };
  check_as_in_float64(gradients, {Tensor::full(f32, {1'000'000, 3}, 0.3), Tensor::full(f32, {3}, 1)});
}

TEST_CASE("many terms at one index keep six digits") {
  const auto gradients = [](const Values& v) {
    const Value &table = v[0], &ids = v[1], column = sum(table, 1);
    return Values{grad(mean(embedding(ids, table)), table), grad(mean(take_along_axis(column, ids, 0)), table)};
  };
  check_as_in_float64(gradients, {Tensor(f32, {2, 11}), Tensor(i64, {100'000})});
}

TEST_CASE("large windows keep six digits") {
  const auto pooled = [](const Values& v) {
    const MaxPoolOptions everywhere{.stride = 1};
    return Values{avg_pool2d(v[0], 40), grad(mean(avg_pool2d(v[0], 20, {.stride = 1})), v[0]),
                  grad(mean(max_pool2d(v[0], 20, everywhere)), v[0])};
  };
  Tensor image = Tensor::full(f32, {1, 1, 40, 40}, 0.1);
  image.set(20 * 40 + 20, 0.2);
  check_as_in_float64(pooled, {image});
}

TEST_CASE("the cpu's softmax and layer norm keep their digits over long rows and many rows") {
  const std::vector<CompileOptions> routes{{.backend = Backend::cpu, .threads = 2}, {.optimizations = {.tile = false}}};
  Tensor logits = Tensor::full(f32, {1, 100'000}, 0.1);
  logits.set(0, 1);
  check_as_in_float64([](const Values& v) { return Values{softmax(v[0], -1)}; }, {logits}, 1e-6, routes);
  const auto gradients = [](const Values& v) {
    const Value x = broadcast_to(v[0], {300'000, 3});
    return grad(mean(layer_norm(x, v[1], v[2])), Values{v[1], v[2]});
  };
  const Tensor row = Tensor::from<float>({-1, 0.5, 4});
  check_as_in_float64(gradients, {row, row, row}, 1e-6, routes);
}

TEST_CASE("the cpu's layer norm is right for rows that lie far from 0") {
  const auto norm = [](const Values& v) {
    const Value y = layer_norm(v[0], Value(), Value());
    return Values{y, grad(sum(y * v[1]), v[0])};
  };
  const CompileOptions cpu{.backend = Backend::cpu};
  const Tensor dout = Rng(0).normal({3, 768});
  for (const auto& [mean, deviation] : {std::pair{1000.1, 0.0}, {1.7e9, 1000}, {-3e38, 0}, {100, 1}, {0, 1e25}}) {
    const Tensor x = Rng(1).normal({3, 768}, mean, deviation);
    const auto got = results_of(norm, {x, dout}, cpu), wanted = results_of(norm, {x.to(f64), dout.to(f64)}, cpu);
    for (size_t k = 0; k < got.size(); ++k) check_close(got[k].to(f64), wanted[k], 1e-6);
  }
  check_close(results_of(norm, {Tensor::full(f64, {3, 768}, 1e15 / 7), dout.to(f64)}, cpu)[0], Tensor(f64, {3, 768}),
              0);
}

TEST_CASE("odd functions keep the sign of a zero, and a denormal") {
  const auto odd = [](const Values& v) {
    Values results;
    for (Value (*function)(const Located&) :
         {&weft::sin, &weft::tan, &weft::asin, &weft::atan, &weft::sinh, &weft::tanh, &weft::expm1, &weft::log1p}) {
      results.push_back(function(v[0]));
    }
    return results;
  };
  for (const CompileOptions& route : every_route()) {
    for (const DType dtype : {f32, f64}) {
      const Tensor x = Tensor::from<float>({-0.0F, 0, 0x1p-140F}).to(dtype);
      for (const Tensor& result : results_of(odd, {x}, route)) {
        const auto y = result.to_vector<double>();
        INFO(route.backend, " ", to_string(dtype));
        CHECK((y[0] == 0 && std::signbit(y[0]) && y[1] == 0 && !std::signbit(y[1])));
        CHECK(y[2] / 0x1p-140 == doctest::Approx(1).epsilon(0.01));
      }
    }
  }
}

TEST_CASE("sigmoid and the cpu's gelu are right in their tails") {
  check_as_in_float64([](const Values& v) { return Values{sigmoid(v[0])}; },
                      {Tensor::from<float>({-infinity, -90, -20, 90, infinity})}, 1e-5);
  const auto gelus = [](const Values& v) {
    const Value exact = gelu(v[0]), approximate = gelu(v[0], {.approximate = true});
    return Values{exact, approximate, grad(sum(exact), v[0]), grad(sum(approximate), v[0])};
  };
  const CompileOptions cpu{.backend = Backend::cpu};
  const auto far = results_of(gelus, {Tensor::from<float>({-infinity, -1e20F, 1e20F, infinity})}, cpu);
  for (const int k : {0, 1}) CHECK(far[k].to_vector<float>() == std::vector<float>{0, 0, 1e20F, infinity});
  for (const int k : {2, 3}) CHECK(far[k].to_vector<float>() == std::vector<float>{0, 0, 1, 1});
  for (const float x : {-12.0F, -6.0F, -2.0F, -0.25F, 1.0F}) {
    const double got = results_of(gelus, {Tensor::from<float>({x})}, cpu)[0].item<float>();
    CHECK(std::abs(got / (x * std::erfc(-x / std::sqrt(2.0)) / 2) - 1) < 1e-6);
  }
}

}  // namespace
