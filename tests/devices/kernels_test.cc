// What the conformance cases are too small to reach: the libraries, split reductions and the limits of a kernel.
#include <cstdlib>
#include <set>

#include "backends/random_nests.h"
#include "tested_device.h"

using namespace weft;
using namespace weft::testing;

namespace {

std::vector<Tensor> normals(const std::vector<Sizes>& shapes, DType dtype = f32) {
  const Rng rng(1);
  std::vector<Tensor> tensors;
  tensors.reserve(shapes.size());
  for (const Sizes& sizes : shapes) tensors.push_back(rng.normal(sizes, 0, 1, dtype));
  return tensors;
}

/// The value, and its gradients along a seed that differs from element to element.
Values with_gradients(const Value& y, const Values& inputs) {
  Values results = grad(sum(y * y), inputs);
  results.push_back(y);
  return results;
}

}  // namespace

TEST_CASE("the signature ops have kernels on both devices, for every dtype that the cpu serves") {
  const auto dtypes_of = [](const std::string& name, const std::string& backend) {
    std::set<DType> dtypes;
    for (const KernelKey& key : default_kernels().keys()) {
      if (key.name == name && key.backend == backend) dtypes.insert(key.dtype);
    }
    return dtypes;
  };
  for (const std::string backend : {Backend::xpu, Backend::cuda}) {
    if (!has_backend(backend)) continue;
    for (const std::string name : {"squeeze_grad", "flatten", "flatten_with_xshape", "subtract_grad",
                                   "subtract_double_grad", "pixel_shuffle_grad", "slice_grad"}) {
      INFO(name, " on ", backend);
      CHECK(dtypes_of(name, backend).size() >= 11);
      CHECK(dtypes_of(name, backend) == dtypes_of(name, Backend::cpu));
    }
  }
}

TEST_CASE("large products") {
  if (!has_device()) return;
  SUBCASE("a layer and its gradients") {
    check_as_on_cpu([](const Values& v) { return with_gradients(linear(v[0], v[1], v[2]), v); },
                    normals({{3, 30, 70}, {50, 70}, {50}}));
  }
  SUBCASE("operands that BLAS reads in place, or from a copy") {
    const auto products = [](const Values& v) -> Values {
      const Value &x = v[0], &y = v[1];
      return {matmul(slice(x, 3, 73, {.axis = 1}), slice(y, 5, 75)), matmul(flip(x, {0}), y),
              matmul(slice(x, 0, 140, {.axis = 1, .step = 2}), slice(y, 0, 70))};
    };
    check_as_on_cpu(products, normals({{60, 140}, {140, 65}}));
  }
  SUBCASE("batches, of which some are broadcast") {
    const auto products = [](const Values& v) -> Values {
      return {matmul(v[0], v[1]), matmul(select(v[0], 1, 0), select(v[1], 1, 1)),
              matmul(select(select(v[0], 0, 0), 0, 0), v[1]), matmul(v[0], slice(v[1], 0, 1))};
    };
    check_as_on_cpu(products, normals({{4, 1, 40, 50}, {4, 2, 50, 35}}));
  }
  SUBCASE("float64") {
    check_as_on_cpu([](const Values& v) { return Values{matmul(v[0], v[1])}; }, normals({{70, 60}, {60, 80}}, f64),
                    1e-13);
  }
}

TEST_CASE("large convolutions and their gradients") {
  if (!has_device()) return;
  const auto check = [](const Conv2dOptions& options, DType dtype, double tolerance) {
    check_as_on_cpu([&](const Values& v) { return with_gradients(conv2d(v[0], v[1], v[2], options), v); },
                    normals({{8, 8, 21, 24}, {12, 8 / options.groups, 3, 4}, {12}}, dtype), tolerance);
  };
  check({.padding = {1, 2}}, f32, 2e-5);
  check({.stride = {2, 1}, .dilation = {1, 2}, .groups = 2}, f32, 2e-5);
  check({.stride = {1, 2}, .groups = 2}, f64, 1e-13);
  // These weights start at an odd address.
  const auto of_a_view = [](const Values& v) { return Values{conv2d(v[0], reshape(v[1][range(1)], {12, 8, 3, 4}))}; };
  check_as_on_cpu(of_a_view, normals({{8, 8, 21, 24}, {1 + 12 * 8 * 3 * 4}}, f32), 2e-5);
}

TEST_CASE("TF32 is off unless it is asked for") {
  if (!has_device()) return;
  // TF32 has 10 bits after the point, and so reads these as 1.
  const Tensor fine = Tensor::full(f32, {4, 32, 16, 16}, 1 + 0x1p-12), unit = Tensor::full(f32, {32, 32, 1, 1}, 1);
  const Graph graph;
  const Value x = graph.input("x", f32, fine.type().shape), weight = graph.input("weight", f32, unit.type().shape);
  const Values sums{conv2d(x, weight), matmul(reshape(x, {-1, 32}), reshape(weight, {32, 32}))};
  for (const Tensor& result : compile({x, weight}, sums, {.backend = tested_device()})(fine, unit)) {
    CHECK(result.at(0).as<double>() == 32 * (1 + 0x1p-12));
  }
  // A real GPU may decline the offer, and the stand-in for one takes it.
  const double most = std::getenv("WEFT_TEST_TAKES_TF32") != nullptr ? 0 : 32 * 0x1p-12;
  for (const Tensor& result :
       compile({x, weight}, sums, {.backend = tested_device(), .allow_tf32 = true})(fine, unit)) {
    CHECK(std::abs(result.at(0).as<double>() - 32) <= most);
  }
}

TEST_CASE("long reductions") {
  if (!has_device()) return;
  const auto reductions = [](const Values& v) -> Values {
    const Value& x = v[0];
    return {sum(x), sum(x, 1), max(x, {0, 2}), min(transpose(x), 1), sum(cast(x * 100, i64)), argmax(x, 1)};
  };
  check_as_on_cpu(reductions, normals({{3, 1001, 100}}), 1e-4);
  check_as_on_cpu([](const Values& v) { return Values{grad(v[0] - v[1], v[1], v[0])}; }, normals({{3000, 2}, {2}}, f16),
                  2e-3);
}

TEST_CASE("a scatter adds up every row of an index") {
  if (!has_device()) return;
  const Tensor ids = Rng(2).integers({4000}, -5, 5), rows = Rng(3).normal({4000, 7});
  Tensor expected(f64, {5, 7});
  for (int64_t k = 0; k < rows.count(); ++k) {
    expected.data<double>()[(ids.data<int64_t>()[k / 7] + 5) % 5 * 7 + k % 7] += rows.data<float>()[k];
  }
  const Graph graph;
  const Value index = graph.input("index", i64, {4000}), values = graph.input("values", f32, {4000, 7});
  Program scatter = compile({index, values}, {index_add(zeros(graph, {5, 7}), index, values)},
                            {.backend = tested_device(), .strict = true});
  check_close(scatter(ids, rows)[0], expected.to(f32), 2e-7);
}

TEST_CASE("random numbers are the cpu's, run after run") {
  if (!has_device()) return;
  const auto draws = [](const std::string& backend) {
    const Graph graph;
    const Rng rng(7);
    Program program = compile({},
                              {random_uniform(graph, rng, {300}), random_uniform(graph, rng, {5}, f64),
                               random_integers(graph, rng, {300}, -3, 1000), random_permutation(graph, rng, 50),
                               dropout(ones(graph, {300}), 0.5, rng)},
                              {.backend = backend, .strict = true});
    return std::vector{program(), program(), program()};
  };
  const auto got = draws(tested_device()), expected = draws(Backend::cpu);
  for (size_t run = 0; run < got.size(); ++run) {
    for (size_t k = 0; k < got[run].size(); ++k) check_close(got[run][k], expected[run][k], 0);
  }
  CHECK(got[1][0].to_vector<float>() != got[2][0].to_vector<float>());
}

TEST_CASE("a chain with more arrays than a kernel may have arguments") {
  if (!has_device()) return;
  const auto chain = [](const Values& v) {
    Values links{v[0]};
    for (size_t k = 1; k < v.size(); k += 2) links.push_back(where(v[k], v[k + 1], links.back()));
    return links;
  };
  const Rng rng(4);
  std::vector<Tensor> tensors{rng.normal({2, 3})};
  for (int k = 0; k < 40; ++k) {
    tensors.insert(tensors.end(), {rng.integers({2, 1}, 0, 2).to(boolean), rng.normal({3})});
  }
  check_as_on_cpu(chain, tensors, 0);
}

TEST_CASE("sizes beyond 32 bits") {
  if (!has_device()) return;
  const auto last_of_many = [](const Values& v) -> Values {
    const int64_t many = (int64_t{1} << 32) + 2;
    const Value rows = broadcast_to(v[0], {many, 3});
    return {slice(rows, many - 2, many) * 2, avg_pool2d(reshape(v[0], {1, 1, 1, 3}), 1, {.stride = 1 << 30})};
  };
  check_as_on_cpu(last_of_many, normals({{3}}), 0);
}

TEST_CASE("random nests give on the device what they give on the cpu") {
  if (!has_device()) return;
  const char* given = std::getenv("WEFT_RANDOM_GRAPHS");  // NOLINT(concurrency-mt-unsafe)
  for (uint64_t seed = 0; seed < (given != nullptr ? std::stoull(given) : 8); ++seed) {
    CAPTURE(seed);
    const RandomNests nests(seed);
    nests.check({.backend = tested_device(), .strict = true}, nests.run({.backend = Backend::cpu}));
  }
}

TEST_CASE("long walks and scatters, which many work items share, give what one would") {
  if (!has_device()) return;
  const Rng rng(0);
  check_as_on_cpu(
      [](const Values& v) {
        const Value rows = reshape(v[0], {-1, 2}), sums = index_add(zeros(rows.graph(), {40, 2}), v[1], rows);
        return Values{argmax(v[0], 1), argmin(rows, 0), cumsum(v[0], 1), cumsum(rows, 0), sums};
      },
      {rng.integers({2, 5000}, -50, 50).to(f32), rng.integers({5000}, 0, 40)}, 0);
}
