#include <cmath>

#include "io/reread.h"
#include "testing.h"

using namespace weft;
using namespace weft::testing;

namespace {

using V = const Value&;

Value cube_root(V a) {
  return find_root([&](V x) { return x * x * x - a; }, ones_like(a));
}

Value equilibrium(V weight, V bias) {
  return fixed_point([&](V x) { return tanh(matmul(weight, x) / 3 + bias); }, zeros_like(bias));
}

Value populations(V rates, V start, V times, const OdeOptions& options = {}) {
  const auto lotka_volterra = [&](V /*t*/, V y) {
    return y * (slice(rates, 0, 2) + slice(rates, 2, 4) * flip(y, {0}));
  };
  return solve_ode(lotka_volterra, start, times, options);
}

}  // namespace

TEST_CASE("a root's derivatives are the equation's, even from a start that is the root") {
  const Value a = Graph().input("a", f64, {2}), root = cube_root(a), slope = grad(root, a);
  const std::vector<Tensor> results = compile({a}, {root, slope, jvp(slope, a, ones_like(a))})(doubles({8, 1}));
  check_close(results[0], doubles({2, 1}), 1e-14);
  check_close(results[1], doubles({1. / 12, 1. / 3}), 1e-14);
  check_close(results[2], doubles({-1. / 144, -2. / 9}), 1e-14);
}

TEST_CASE("Newton's steps are halved where they would fly off") {
  const Graph graph;
  CHECK(std::abs(evaluate(find_root([](V x) { return atan(x); }, full(graph, {}, 20))).item<float>()) < 1e-6);
  CHECK(evaluate(find_root([](V x) { return log(x); }, full(graph, {}, 20))).item<float>() == doctest::Approx(1));
}

TEST_CASE("solvers pass gradcheck to third order, also under vmap") {
  const Rng rng(0);
  const std::vector<Tensor> system{rng.uniform({3, 3}, -1, 1, f64), rng.uniform({3}, -1, 1, f64)};
  CHECK(gradcheck(equilibrium, system, {.order = 3}));
  CHECK(gradcheck([](V w, V b) { return find_root([&](V x) { return 3 * x + sin(matmul(w, x)) - b; }, b); }, system,
                  {.order = 3}));
  CHECK(gradcheck([](V w, V b) { return vmap(w, [&](V row) { return equilibrium(w, row * b); }); }, system,
                  {.order = 2}));
  CHECK(gradcheck([](V a) { return vmap(a, cube_root); }, {doubles({0.2, 50})}, {.order = 2}));
}

TEST_CASE("a fixed point's gradient keeps its digits however small it is") {
  const Value a = Graph().input("a", f32, {}), x = fixed_point([&](V y) { return 0.9 * y + a; }, a);
  CHECK(compile({a}, {grad(1e-20 * x, a)})(Tensor::full(f32, {}, 1))[0].item<double>() * 1e20 ==
        doctest::Approx(10).epsilon(1e-3));
}

TEST_CASE("a solver that does not converge says so") {
  const Value one = ones(Graph(), {}, f64);
  check_mentions(error_of([&] { evaluate(find_root([](V x) { return exp(x) + square(x); }, one, {.max_steps = 20})); }),
                 {"find_root", "not converged after 20 steps", "solvers_test.cc"});
  check_mentions(error_of([&] { evaluate(fixed_point([](V x) { return 3 * x; }, one)); }),
                 {"fixed_point", "not converged"});
  const Value times = one.graph().constant(doubles({0, 2}));
  check_mentions(error_of([&] { evaluate(solve_ode([](V, V y) { return y * y; }, one, times, {.max_steps = 300})); }),
                 {"solve_ode", "after 300 steps"});
  check_mentions(error_of([&] {
                   solve_ode([](V, V y) { return stack({y, y}); }, one, times);
                 }),
                 {"solve_ode", "must give f64[]"});
}

TEST_CASE("an ODE is solved forward and backward in time, with derivatives by the times") {
  const Value times = Graph().input("times", f64, {"n"});
  const Value y = solve_ode([](V t, V now) { return cos(t) * now; }, ones(times.graph(), {}, f64), times);
  const Value exact = exp(sin(times) - sin(select(times, 0, 0)));
  Program program = compile({times}, {y, exact, grad(y, times), grad(exact, times)});
  for (const Tensor& given : {doubles({0.5, 1, 1, 9}), doubles({3, -4}), doubles({2})}) {
    const std::vector<Tensor> results = program(given);
    check_close(results[0], results[1], 1e-7);
    check_close(results[2], results[3], 1e-6);
  }
}

TEST_CASE("an ODE's gradient matches finite differences of a tight solve") {
  const Graph graph;
  const Value rates = graph.input("rates", f64, {4}), times = linspace(graph, 0, 10, 6, f64);
  const auto loss = [&](const OdeOptions& options) {
    return sum(square(populations(rates, ones(graph, {2}, f64), times, options)));
  };
  const Tensor point = doubles({1.5, -3, -1, 1}), gradient = compile({rates}, {grad(loss({}), rates)})(point)[0];
  Program tight = compile({rates}, {loss({1e-13, 1e-13})});
  for (int64_t k = 0; k < 4; ++k) {
    const auto moved = [&](double step) {
      Tensor near = point.clone();
      near.data<double>()[k] += step;
      return tight(near)[0].item<double>();
    };
    CHECK(gradient.at(k).as<double>() == doctest::Approx((moved(1e-5) - moved(-1e-5)) / 2e-5).epsilon(1e-5));
  }
}

TEST_CASE("an ODE passes gradcheck under vmap, and a rejected step's NaN reaches no gradient") {
  const auto mapped = [](V rates, V starts) {
    return vmap(starts, [&](V start) {
      return populations(rates, start, linspace(rates.graph(), 0, 1, 3, f64), {1e-11, 1e-11});
    });
  };
  CHECK(gradcheck(mapped, {doubles({1.5, -3, -1, 1}), doubles({1, 1, 4, 2}, {2, 2})}, {.order = 2}));

  // Steps grow while little happens, and then overshoot into negative numbers.
  const Value rate = Graph().input("rate", f64, {1, 1});
  const auto decay = [&](V t, V y) { return -matmul(rate, square(sqrt(y))) * pow(t, 30); };
  const Value last =
      select(solve_ode(decay, ones(rate.graph(), {1}, f64), rate.graph().constant(doubles({0, 1.1}))), 0, 1);
  const double exposure = std::pow(1.1, 31) / 31;
  CHECK(compile({rate}, {grad(last, rate)})(doubles({2}, {1, 1}))[0].item<double>() ==
        doctest::Approx(-exposure * std::exp(-2 * exposure)).epsilon(1e-5));
}

TEST_CASE("saved graphs keep solvers and their derivatives") {
  const Value a = Graph().input("a", f64, {}), times = linspace(a.graph(), 0, 1, 2, f64);
  const Value y = cube_root(a) + fixed_point([&](V x) { return x / 2 + a; }, a) +
                  sum(solve_ode([](V, V x) { return x; }, a, times));
  const GraphModule loaded = reread({{a}, {{"y", y}}});
  CHECK(compile(loaded.inputs(), {grad(loaded["y"], loaded["a"])})(Tensor::full(f64, {}, 8))[0].item<double>() ==
        doctest::Approx(1. / 12 + 2 + 1 + std::exp(1)));
}
