// The constructors and the random ops.
#include <algorithm>
#include <numeric>

#include "testing.h"
#include "weft/ops/rules.h"

using namespace weft;
using namespace weft::testing;

namespace {

Tensor float_list(const std::vector<float>& numbers) { return Tensor::from(numbers); }
Tensor integers(const std::vector<int64_t>& numbers) { return Tensor::from(numbers); }
double number(const Value& value) { return evaluate(value).item<double>(); }

/// One of each random op, with more elements than one thread takes.
Values draws(const Graph& g, const Rng& rng) {
  return {random_uniform(g, rng, {100000}),
          random_normal(g, rng, {100000}),
          random_integers(g, rng, {100000}, -5, 1000),
          random_permutation(g, rng, 1000),
          random_categorical(zeros(g, {1000, 7}), rng),
          dropout(ones(g, {100000}), 0.5, rng)};
}

TEST_CASE("an Rng that was moved from throws") {
  Rng rng(1);
  const Rng taken = std::move(rng);
  // NOLINTBEGIN(bugprone-use-after-move,clang-analyzer-cplusplus.Move): that is what is tried.
  CHECK_THROWS_AS(random_uniform(Graph(), rng, {2}), Error);
  CHECK_THROWS_AS(rng.uniform({2}), Error);
  // NOLINTEND(bugprone-use-after-move,clang-analyzer-cplusplus.Move)
}

}  // namespace

TEST_CASE("the constructors give what NumPy's do") {
  const Graph g;
  check_close(evaluate(zeros(g, {2, 0})), Tensor(f32, {2, 0}));
  check_close(evaluate(ones(g, {}, boolean)), Tensor::full(boolean, {}, 1));
  check_close(evaluate(full(g, {2}, std::complex(1.0, 2.0), c64)), Tensor::full(c64, {2}, std::complex(1.0, 2.0)));
  check_close(evaluate(arange(g, 3)), integers({0, 1, 2}));
  check_close(evaluate(arange(g, 1, 8, 3, f32)), float_list({1, 4, 7}));
  check_close(evaluate(arange(g, 5, 0, -2)), integers({5, 3, 1}));
  check_close(evaluate(arange(g, 5, 0)), integers({}));
  check_close(evaluate(linspace(g, -1, 1, 5)), float_list({-1, -0.5, 0, 0.5, 1}), 0);
  check_close(evaluate(linspace(g, 3, 7, 1)), float_list({3}), 0);
  check_close(evaluate(linspace(g, 3, 7, 0)), float_list({}), 0);
  check_close(evaluate(eye(g, 2, i64)), integers({1, 0, 0, 1}).reshaped({2, 2}));
}

TEST_CASE("linspace of integers does not round a whole number down") {
  const Graph g;
  for (const int64_t last : {7, 10, 49, 100}) {
    check_close(evaluate(linspace(g, 0, last, last + 1, i64)), evaluate(arange(g, last + 1)), 0);
    check_close(evaluate(linspace(g, 5, 5, last, i64)), Tensor::full(i64, {last}, 5), 0);
  }
}

TEST_CASE("the constructors take named sizes") {
  const Graph g;
  const Value x = g.input("x", i64, {"n"});
  const Dim n = x.dim(0);
  const auto results = compile(
      {x}, {full_like(x, 7), ones_like(x), arange(g, 2 * n), linspace(g, 0, 1, n + 1), x + n})(integers({4, 4}));
  check_close(results[0], integers({7, 7}));
  check_close(results[1], integers({1, 1}));
  check_close(results[2], integers({0, 1, 2, 3}));
  check_close(results[3], float_list({0, 0.5, 1}));
  check_close(results[4], integers({6, 6}));
}

TEST_CASE("scalars stand on either side of an operator, and take the value's dtype") {
  const Value x = Graph().constant(float_list({1, 4}));
  check_close(evaluate((2 - x) * 3 + 8 / x - x / 2), float_list({10.5, -6}));
  check_close(evaluate(where(2 < x && x != 5, pow(2, x), -x)), float_list({-1, 16}));
  check_mentions(error_of([&] { cast(x, i32) * 0.5; }), {"multiply", "0.5", "create_test.cc:"});
}

TEST_CASE("bad arguments of constructors and random ops are errors") {
  const Graph g;
  const Rng rng(0);
  check_mentions(error_of([&] { full(g, {2}, 300, u8); }), {"full", "300"});
  check_mentions(error_of([&] { zeros(g, {-1}); }), {"-1", "create_test.cc:"});
  check_mentions(error_of([&] { arange(g, 0, 3, 0); }), {"arange", "step"});
  check_mentions(error_of([&] { linspace(g, 0, 1, -2); }), {"-2", "create_test.cc:"});
  check_mentions(error_of([&] { eye(g, -2); }), {"-2", "create_test.cc:"});
  check_mentions(error_of([&] { random_uniform(g, rng, {2}, i32); }), {"random_uniform", "int32"});
  check_mentions(error_of([&] { random_integers(g, rng, {2}, 3, 3); }), {"random_integers", "empty"});
  check_mentions(error_of([&] { random_permutation(g, rng, -1); }), {"random_permutation", "-1"});
  check_mentions(error_of([&] { dropout(ones(g, {2}), 1.5, rng); }), {"dropout", "1.5"});
}

TEST_CASE("random ops have the right distributions") {
  const Graph g;
  const Rng rng(1);
  for (const DType dtype : {f32, f64, f16, bf16}) {
    const Value uniform = cast(random_uniform(g, rng, {100000}, dtype), f64);
    const Value normal = cast(random_normal(g, rng, {100000}, dtype), f64);
    CHECK(number(min(uniform)) >= 0);
    CHECK(number(max(uniform)) < 1);
    CHECK(std::abs(number(mean(uniform)) - 0.5) < 0.006);
    CHECK(std::abs(number(var(uniform)) - 1.0 / 12) < 0.002);
    CHECK(std::abs(number(mean(normal))) < 0.015);
    CHECK(std::abs(number(var(normal)) - 1) < 0.02);
    CHECK(std::abs(number(mean(pow(normal, 4))) - 3) < 0.15);
    CHECK(std::abs(number(mean(uniform * normal))) < 0.01);
  }
  check_close(evaluate(mean(one_hot(random_integers(g, rng, {100000}, -1, 3) + 1, 4), 0)), Tensor::full(f32, {4}, 0.25),
              0.007);
  const Tensor shares = float_list({0.1, 0, 0.6, 0.3});
  const Value logits = broadcast_to(log(g.constant(shares)), {100000, 4});
  check_close(evaluate(mean(one_hot(random_categorical(logits, rng), 4), 0)), shares, 0.007);

  std::vector<int64_t> order = evaluate(random_permutation(g, rng, 100)).to_vector<int64_t>();
  CHECK(!std::ranges::is_sorted(order));
  std::ranges::sort(order);
  check_close(integers(order), evaluate(arange(g, 100)), 0);
}

TEST_CASE("random numbers do not depend on the thread count, the backend or the optimisations") {
  const auto drawn = [](const CompileOptions& options) { return compile({}, draws(Graph(), Rng(5)), options)(); };
  const std::vector<Tensor> expected = drawn({.backend = Backend::cpu, .threads = 1});
  for (const CompileOptions& options : {CompileOptions{.threads = 3}, {.optimizations = Optimizations::none()}}) {
    const std::vector<Tensor> actual = drawn(options);
    for (size_t k = 0; k < actual.size(); ++k) CHECK(std::ranges::equal(actual[k].bytes(), expected[k].bytes()));
  }
}

TEST_CASE("each run and each node draws afresh, and a restored state repeats the numbers") {
  const Graph g;
  const Rng rng(5);
  Values outputs = draws(g, rng);
  const size_t count = outputs.size();
  for (const Value& twin : draws(g, rng)) outputs.push_back(twin);
  Program program = compile({}, outputs);
  const Tensor state = rng.state().value();
  const std::vector<Tensor> first = program(), second = program();
  rng.state().set(state);
  const std::vector<Tensor> again = program();
  for (size_t k = 0; k < count; ++k) {
    CHECK(!std::ranges::equal(first[k].bytes(), second[k].bytes()));
    CHECK(!std::ranges::equal(first[k].bytes(), first[k + count].bytes()));
    CHECK(std::ranges::equal(first[k].bytes(), again[k].bytes()));
  }
}

TEST_CASE("dropout has one mask for backward and for every dtype, and keeps the mean") {
  std::vector<Tensor> masks;
  for (const DType dtype : {f32, f64, bf16}) {
    const Graph g;
    const Value x = g.input("x", dtype, {"n"}), y = dropout(x, 0.75, Rng(2));
    const auto results = compile({x}, {y, grad(y, x), mean(y)})(Tensor::full(dtype, {50000}, 1));
    check_close(results[1], results[0], 0);
    CHECK(std::abs(results[2].item<double>() - 1) < 0.04);
    masks.push_back(results[0].to(f32));
    check_close(masks.back(), masks[0], 0);
  }
  const Value x = ones(Graph(), {3});
  check_close(evaluate(dropout(x, 0, Rng(2))), float_list({1, 1, 1}), 0);
  check_close(evaluate(dropout(x, 1, Rng(2))), float_list({0, 0, 0}), 0);
}
