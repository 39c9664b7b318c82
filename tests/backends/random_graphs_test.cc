#include <cstdlib>
#include <map>

#include "backends/random_model.h"

using namespace weft;
using namespace weft::testing;

namespace {

CompileOptions plainest() { return {.backend = Backend::cpu, .threads = 1, .optimizations = Optimizations::none()}; }

/// WEFT_RANDOM_GRAPHS asks for a longer search.
uint64_t seed_count() {
  const char* given = std::getenv("WEFT_RANDOM_GRAPHS");  // NOLINT(concurrency-mt-unsafe)
  return given != nullptr ? std::stoull(given) : 60;
}

}  // namespace

TEST_CASE("random graphs give the same results with each optimisation on and off") {
  const std::array switches{&Optimizations::simplify,        &Optimizations::fold_constants, &Optimizations::fuse,
                            &Optimizations::elide_views,     &Optimizations::in_place,       &Optimizations::tile,
                            &Optimizations::regroup_products};
  std::map<std::string, int64_t> seen{{"tiled", 0}, {"fused", 0}, {"product", 0}, {"product_sum", 0}, {"pack", 0}};
  for (uint64_t seed = 0; seed < seed_count(); ++seed) {
    CAPTURE(seed);
    const RandomModel model(seed, f64, std::array{3, 40, 384, 509, 1000}[seed % 5]);
    const std::vector<Tensor> expected = compile(model.inputs, model.outputs, plainest())(model.batch);
    CompileOptions options{.backend = Backend::cpu, .threads = static_cast<int>(1 + seed % 3)};
    model.check(options, expected, 1e-10);
    const PlanSummary plan = compile(model.inputs, model.outputs, options).plan(model.batch);
    for (auto& [kernel, count] : seen) count += count_kernels(plan, kernel);
    options.optimizations.*switches[seed % switches.size()] = false;
    model.check(options, expected, 1e-10);
  }
  for (const auto& entry : seen) CHECK_MESSAGE(entry.second >= 10, "too few plans have ", entry.first);
}

TEST_CASE("random graphs agree across backends") {
  for (const char* backend : {Backend::automatic, Backend::onednn}) {
    for (uint64_t seed = 100; seed < 120 && has_backend(backend); ++seed) {
      CAPTURE(seed);
      const RandomModel model(seed, f32, seed % 4 < 2 ? 5 : 300);
      model.check({.backend = backend}, compile(model.inputs, model.outputs, plainest())(model.batch), 2e-4);
    }
  }
}

TEST_CASE("the gradients of random graphs agree with central differences") {
  for (uint64_t seed = 200; seed < 230; ++seed) {
    CAPTURE(seed);
    const RandomModel model(seed, f64, 4);
    const Value& x = model.inputs[0];
    const Value direction = x.graph().constant(Rng(seed + 1).normal({4, 24}, 0, 1e-6, f64));
    const std::vector<Tensor> at =
        compile({x}, {x + direction, x - direction, sum(model.outputs[2] * direction)})(model.batch);
    Program loss = compile({x}, {model.outputs[0]});
    const double difference = (loss(at[0])[0].item<double>() - loss(at[1])[0].item<double>()) / 2;
    CHECK(difference * 1e6 == doctest::Approx(at[2].item<double>() * 1e6).epsilon(1e-6));
  }
}

TEST_CASE("a thread count gives the same bits in every run and every plan") {
  for (uint64_t seed = 300; seed < 306; ++seed) {
    const RandomModel model(seed, f32, 1000);
    const CompileOptions options{.threads = 3};
    Program program = compile(model.inputs, model.outputs, options);
    const std::vector<Tensor> first = program(model.batch), second = program(model.batch);
    model.check(options, first, 0);
    model.check(options, second, 0);
  }
}
