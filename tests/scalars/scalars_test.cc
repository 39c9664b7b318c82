#include <cmath>
#include <limits>

#include "dynamics.h"
#include "speed/allocations.h"
#include "testing.h"

using namespace weft;
using namespace weft::testing;

namespace {

CompileOptions as_tensors() { return {.backend = Backend::cpu, .optimizations = {.scalars = false}}; }

int64_t functions_in(const PlanSummary& plan) {
  return count_kernels(plan, "scalars") + count_kernels(plan, "scalars_with_guards");
}

/// Only a CPU that has an encoder compiles them.
bool compiles_scalars() {
  const Value x = Graph().input("x", f64, {});
  const bool compiles = functions_in(compile({x}, {x * x + x}).plan({Tensor(f64, {})})) > 0;
  if (!compiles) MESSAGE("skipped: this process has no machine code");
  return compiles;
}

}  // namespace

TEST_CASE("each scalar model is one function, and gives CasADi's checksum") {
  // From tools/peers/dynamics.py and fixed_size.cc.
  const std::map<std::string, double> checksums{{"cartpole", 0.387007244901},
                                                {"quadrotor", 1.66013799666},
                                                {"rollout", 1459.3276822},
                                                {"kalman", -610.939966322},
                                                {"reprojection", 2.10890860551}};
  for (const auto& entry : checksums) {
    CAPTURE(entry.first);
    const bench::Dynamics model = bench::make_dynamics(entry.first);
    Program program = compile(model.inputs, model.outputs);
    CHECK(bench::checksum(program(model.point)) == doctest::Approx(entry.second).epsilon(1e-10));
    if (!compiles_scalars()) continue;
    const PlanSummary plan = program.plan(model.point);
    CHECK(functions_in(plan) == 1);
    CHECK(count_kernels(plan, "scan") + count_kernels(plan, "fused") + count_kernels(plan, "matmul") == 0);
  }
}

TEST_CASE("folding a zero hides no NaN or infinity of the user's own") {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Graph graph;
  const Value x = graph.input("x", f64, {2}), first = select(x, 0, 0);
  const Values outputs{matmul(eye(graph, 2, f64), x) + 1, 0 * first + 2, tanh(1 / (first * 0)), 1 / (first + 0),
                       atan2(0 * first, -1)};
  for (const Value& output : outputs) {
    Program program = compile({x}, {output}), plain = compile({x}, {output}, as_tensors());
    for (const double a : {1.0, -1.0, -0.0, infinity, std::nan("")}) {
      CAPTURE(a);
      CHECK(to_string(program(doubles({a, 3}))[0]) == to_string(plain(doubles({a, 3}))[0]));
    }
  }
}

TEST_CASE("branches, loops and solves among scalars give what tensors do, to second order") {
  for (const DType dtype : {f32, f64}) {
    const Graph graph;
    const Value x = graph.input("x", dtype, {3}), rows = graph.input("rows", dtype, {9, 3});
    const auto step = [&](const Values& state, const Values& row) {
      const Value a = eye(graph, 3, dtype) * 2 + unsqueeze(row[0], {1}) * sin(state[0]) / 4;
      const Value moved = cond(
          sum(row[0]) > 0, [&] { return solve(a, state[1]); }, [&] { return cos(state[1]) * x; });
      return ScanResult{{state[1], moved}, {sum(moved * moved)}};
    };
    const Value grown = while_loop(
        abs(x) + 0.5, [](const Value& v) { return sum(v) < 20; }, [](const Value& v) { return v * 1.3 + exp(-v); },
        {100})[0];
    const Value y = sum(scan({x, grown / 20}, rows, step).outputs[0]), slope = grad(y, x);
    const Values outputs{y, slope, grad(y, rows), grad(sum(slope * slope), x)};
    Program program = compile({x, rows}, outputs), plain = compile({x, rows}, outputs, as_tensors());
    for (uint64_t seed = 0; seed < 5; ++seed) {
      const Rng rng(seed);
      const std::vector<Tensor> point{rng.normal({3}, 0, 1, dtype), rng.normal({9, 3}, 0, 1, dtype)},
          got = program(point), expected = plain(point);
      for (size_t k = 0; k < got.size(); ++k) check_close(got[k], expected[k], dtype == f32 ? 1e-4 : 1e-12);
      if (seed == 0 && compiles_scalars())
        CHECK(count_kernels(program.plan(point), "cond") + count_kernels(program.plan(point), "while_loop") == 0);
    }
  }
}

TEST_CASE("under vmap, members run across the lanes") {
  const Graph graph;
  const Value x = graph.input("x", f64, {"members", 3}), shared = graph.input("shared", f64, {3, 3});
  const Values outputs = vmap(x, [&](const Value& v) {
    const Value l = cholesky(matmul(shared, transpose(shared)) + eye(graph, 3, f64) * exp(v)),
                y = triangular_solve(l, sin(v));
    return Values{y, jacobian(y, v)};
  });
  Program program = compile({x, shared}, outputs), plain = compile({x, shared}, outputs, as_tensors());
  for (const int64_t members : {2, 37, 3000}) {
    std::vector<Tensor> point{Rng(0).normal({members, 3}, 0, 1, f64), Rng(1).normal({3, 3}, 0, 1, f64)};
    for (size_t k = 0; k < outputs.size(); ++k) check_close(program(point)[k], plain(point)[k], 1e-12);
    if (members > 2 && compiles_scalars()) {
      check_mentions(program.plan(point).text, {"members=" + std::to_string(members)});
      CHECK(count_kernels(program.plan(point), "cholesky") == 0);
    }
    point[0].set(4, std::nan(""));
    check_mentions(error_of([&] { program(point); }), {"cholesky: matrix 1 of the batch"});
  }
}

TEST_CASE("a call takes plain memory, checks it, and allocates nothing") {
  const Graph graph;
  const Value x = graph.input("x", f64, {2}), k = graph.input("k", i32, {});
  Program program = compile({x, k}, {x * cast(k, f64), sum(x)}, {.threads = 1});
  const std::array<double, 2> point{1, 2};
  const int32_t factor = 3;
  std::vector<double> scaled(2), longer(3);
  double total = 0;
  const std::optional<int64_t> before = allocation_count();
  program.call({point, &factor}, {scaled, &total});
  const std::optional<int64_t> after = allocation_count();
  CHECK(before == after);
  CHECK(scaled == std::vector<double>{3, 6});
  CHECK(total == 3);
  check_mentions(error_of([&] { program.call({point, &total}, {scaled, &total}); }), {"input 1", "int32", "float64"});
  check_mentions(error_of([&] { program.call({point, &factor}, {longer, &total}); }), {"output 0 has 2", "3 of"});
  check_mentions(error_of([&] { program.call({point}, {scaled, &total}); }), {"2 inputs, not 1"});
  check_mentions(error_of([&] { program.call({scaled, &factor}, {scaled, &total}); }), {"shares memory"});
  const Value any = graph.input("any", f64, {"n"});
  check_mentions(error_of([&] { compile({any}, {sum(any)}).call({point}, {&total}); }), {"named size"});
}

TEST_CASE("a numerical failure has a class of its own, keeps its blame, and changes no parameter") {
  const Graph graph;
  const Value a = graph.input("a", f64, {1, 1}), i = graph.input("i", i64, {});
  const Parameter count(Tensor(f64, {}));
  const Value root = find_root([&](const Value& x) { return x * x + 1 - a; }, ones_like(a));
  const Value looped =
      scan(a, Values{}, [](const Values& s, const Values&) { return ScanResult{{cholesky(s[0])}}; }, {.length = 9})
          .state[0];
  for (const Value& y : {cholesky(a), solve(a + 1, a), root, looped}) {
    Program program = compile({a, i}, {gather(y, i)}, {.updates = assign(count, graph.read(count) + 1)});
    CHECK_THROWS_AS(program(doubles({-1}, {1, 1}), Tensor(i64, {})), NumericalError);
    check_mentions(error_of([&] { program(doubles({-1}, {1, 1}), Tensor(i64, {})); }), {"scalars_test.cc"});
    try {
      program(doubles({4}, {1, 1}), Tensor::full(i64, {}, 5));
      FAIL("the index passed");
    } catch (const Error& error) {
      CHECK(dynamic_cast<const NumericalError*>(&error) == nullptr);
    }
  }
  CHECK(count.value().item<double>() == 0);
}

TEST_CASE("L-BFGS backs away from a point where a matrix is not positive definite") {
  const Graph graph;
  const Parameter variance(doubles({0.5}, {1, 1}));
  const Value v = graph.read(variance), loss = sum(2 * log(cholesky(v)) + 0.01 / v);
  const optim::LBFGS lbfgs({variance});
  Program objective = compile({}, lbfgs.loss_and_gradients(loss));
  lbfgs.minimize([&] { return objective(); }, 100);
  CHECK(variance.value().item<double>() == doctest::Approx(0.01).epsilon(1e-6));
}
