#include <algorithm>

#include "testing.h"

using namespace weft;
using namespace weft::testing;

namespace {

using V = const Value&;

/// exp(x), with a rule that reads its own output.
Value custom_exp(V x, bool linear = true) {
  return custom_gradient(
      x, [](V a) { return exp(a); }, [](const Backward& b) { return Gradients{b.dout() * b.output()}; },
      {.linear = linear})[0];
}

Gradients straight_through(const Backward& b) { return {b.dout()}; }

struct RuleLess {
  static constexpr auto signature = "without_rule(x) -> y";
  TensorType infer(const TensorType& x) const { return x; }
};

}  // namespace

TEST_CASE("grad takes several outputs, inputs and seeds, and gives zeros where nothing connects") {
  const Graph g;
  const Value x = g.constant(doubles({1, 2})), y = g.constant(doubles({3, 4})), unused = g.constant(doubles({5}));
  const Values gradients = grad({x * y, x + stop_gradient(y)}, {x, y, unused}, {y, x});
  check_close(evaluate(gradients[0]), doubles({10, 18}));
  check_close(evaluate(gradients[1]), doubles({3, 8}));
  check_close(evaluate(gradients[2]), doubles({0}));
  check_close(evaluate(jvp(x * y, {x, y}, {y, x})), doubles({10, 20}));
}

TEST_CASE("an op without a rule is an error only on the path") {
  const Graph g;
  const Value x = g.input("x", f32, {2}), y = g.input("y", f32, {2}), z = apply_op(RuleLess{}, {x}) * y;
  CHECK(grad(z, y).defined());
  for (const std::string& error : {error_of([&] { grad(z, x); }), error_of([&] { jvp(z, x, y); })}) {
    check_mentions(error, {"without_rule", "transforms_test.cc:"});
  }
}

TEST_CASE("a Jacobian has the axes of y and then those of x, in both modes") {
  const Graph g;
  const Value matrix = g.constant(doubles({1, 2, 3, 4, 5, 6}, {2, 3})), x = g.constant(doubles({1, 1, 2}, {3, 1}));
  for (const AutodiffMode mode : {AutodiffMode::reverse, AutodiffMode::forward}) {
    check_close(evaluate(jacobian(matmul(matrix, square(x)), x, {mode})), doubles({2, 4, 12, 8, 10, 24}, {2, 1, 3, 1}));
    check_close(evaluate(jacobian(sum(x), x, {mode})), doubles({1, 1, 1}, {3, 1}));
    check_close(evaluate(jacobian(slice(x, 0, 0), x, {mode})), Tensor(f64, {0, 1, 3, 1}));
    CHECK(jacobian(cast(x, f32), x, {mode}).dtype() == f64);
  }
}

TEST_CASE("a Jacobian may have named sizes on either side, in either mode") {
  const Graph g;
  const Value x = g.input("x", f64, {"n"});
  for (const JacobianOptions options : {JacobianOptions{}, {AutodiffMode::reverse}, {AutodiffMode::forward}}) {
    Program program = compile({x}, {jacobian(stack({sum(x), prod(x)}), x, options), hessian(prod(x), x, options)});
    check_close(program(doubles({2, 3}))[0], doubles({1, 1, 3, 2}, {2, 2}));
    check_close(program(doubles({2, 3, 4}))[1], doubles({0, 4, 3, 4, 0, 2, 3, 2, 0}, {3, 3}));
    check_close(program(doubles({}))[0], Tensor(f64, {2, 0}));
  }
  check_mentions(error_of([&] { jacobian(cast(sum(x), c128), x); }), {"jacobian", "c128", "transforms_test.cc:"});
}

TEST_CASE("a Jacobian takes its shorter side as a batch, which shares the function's own values") {
  const auto plan_for = [](int64_t parameters) {
    const Graph g;
    const Value t = g.input("t", f64, {"n", 1}), p = g.input("p", f64, {parameters}), y = sum(exp(t * p), 1);
    Program program = compile({t, p}, {jacobian(y, p)}, {.optimizations = {.fuse = false, .tile = false}});
    const std::vector<Tensor> point{Tensor(f64, {500, 1}), Tensor(f64, {parameters})};
    const Profile profile = program.profile(point, 1);
    CHECK(std::ranges::count(profile.events, "exp", &Profile::Event::op) == 1);
    CHECK(std::ranges::count(profile.events, "equal", &Profile::Event::op) <= (parameters + 1) / 2);
    return program.plan(point);
  };
  CHECK(plan_for(3).kernels.size() == plan_for(200).kernels.size());
}

TEST_CASE("a Jacobian takes reverse mode by default where a rule forbids forward mode") {
  const Value x = Graph().constant(doubles({0})), y = tile(custom_exp(x, false), {2});
  check_close(evaluate(jacobian(y, x)), doubles({1, 1}, {2, 1}));
  check_mentions(error_of([&] { jacobian(y, x, {AutodiffMode::forward}); }), {"custom_gradient", "linear"});
}

TEST_CASE("hessian and hvp agree with the formula") {
  const Graph g;
  const Parameter point(doubles({2, 3}));
  const Value x = g.read(point), y = square(select(x, 0, 0)) * pow(select(x, 0, 1), 3),
              v = g.constant(doubles({1, -1}));
  for (const AutodiffMode mode : {AutodiffMode::reverse, AutodiffMode::forward}) {
    check_close(evaluate(hessian(y, x, {mode})), doubles({54, 108, 108, 72}, {2, 2}));
  }
  CHECK(hessian(x * y, x).shape() == Shape{2, 2, 2});
  check_close(evaluate(hvp(y, x, v)), doubles({-54, 36}));
  check_close(evaluate(hvp(y, point, v)), doubles({-54, 36}));
  check_mentions(error_of([&] { hvp(x, x, v); }), {"hvp", "0-D"});
  check_mentions(error_of([&] { hvp(y, Values{x}, {v, v}); }), {"hvp", "2 vectors"});
}

TEST_CASE("the transforms compose") {
  const auto composed = [](V x, V v) {
    const Value y = sum(sin(x) * custom_exp(cumsum(x, 0)));
    return Values{hessian(y, x), jvp(hvp(y, x, v), x, v), jacobian(jvp(y, x, v), v, {AutodiffMode::forward})};
  };
  CHECK(gradcheck(composed, {doubles({0.1, -0.5}), doubles({0.3, 0.8})}, {.order = 2}));
}

TEST_CASE("a custom gradient replaces the true one, in any dtype and with named sizes") {
  for (const DType dtype : {f64, f16}) {
    const Graph g;
    const Value x = g.input("x", dtype, {"n"});
    // Two stretches on one input must not be merged.
    const Value down = custom_gradient(
        x, [](V a) { return floor(a); }, straight_through)[0];
    const Value up = custom_gradient(
        x, [](V a) { return ceil(a); }, straight_through)[0];
    const auto results = compile({x}, {down, up, grad(down * up, x)})(doubles({1.5, 2.25}).to(dtype));
    check_close(results[0], doubles({1, 2}).to(dtype));
    check_close(results[1], doubles({2, 3}).to(dtype));
    check_close(results[2], doubles({3, 5}).to(dtype));
  }
}

TEST_CASE("a custom gradient is differentiated to any order, and blamed when it is wrong") {
  CHECK(gradcheck([](V x) { return custom_exp(sin(x)); }, {Rng(1).normal({3})}, {.order = 4}));
  const auto wrong = [](V x) {
    return custom_gradient(sin(x), [](V a) { return tanh(a); }, straight_through, {.linear = true});
  };
  CHECK(gradcheck(wrong, {doubles({1})}).op == "custom_gradient");
}

TEST_CASE("a custom gradient may have several inputs and outputs, of which some are unused or integers") {
  const auto function = [](V x, V y, V shift) {
    return custom_gradient(
        {x, y, shift},
        [](V a, V b, V n) {
          return Values{a * b, a + cast(n, f64), n};
        },
        [](const Backward& b) {
          return Gradients{b.dout(0) * b.input(1) + b.dout(1), b.dout(0) * b.input(0)};
        },
        {.linear = true})[0];
  };
  CHECK(gradcheck(function, {doubles({1, 2}), doubles({3, 4}), Tensor(i64, {2})}, {.order = 2}));
}

TEST_CASE("jvp refuses a custom gradient that is not declared linear, and hvp does not") {
  const Graph g;
  const Value x = g.constant(doubles({0})), y = sum(custom_exp(x, false));
  check_mentions(error_of([&] { jvp(y, x, x); }), {"custom_gradient", "linear", "transforms_test.cc:"});
  check_close(evaluate(hvp(y, x, x + 2)), doubles({2}));
}

TEST_CASE("what a custom gradient has no rule for is an error, never a zero") {
  const Graph g;
  const Parameter weight(doubles({3}), "weight");
  const Value x = g.constant(doubles({2})), other = g.constant(doubles({5}));
  const Value y = custom_gradient(
      {x, other}, [&](V a, V b) { return a * weight + b; },
      [&](const Backward& b) { return Gradients{b.dout() * weight}; })[0];
  weight.set(doubles({4}));
  check_close(evaluate(y), doubles({13}));
  check_close(evaluate(grad(y, x)), doubles({4}));
  check_mentions(error_of([&] { grad(y, weight); }), {"custom_gradient", "\"weight\""});
  check_mentions(error_of([&] { grad(y, other); }), {"custom_gradient", "input 1"});

  const auto error = [&](const GraphFunction& forward) {
    return error_of([&] { custom_gradient(x, forward, straight_through); });
  };
  check_mentions(error([](V) { return zeros(Graph(), {1}, f64); }), {"custom_gradient", "different graphs"});
}
