#include <cmath>

#include <sys/resource.h>

#include "io/reread.h"
#include "testing.h"

using namespace weft;
using namespace weft::testing;

namespace {

using V = const Value&;

Value heron(V a, const WhileOptions& options) {
  return while_loop(
      a, [&](V x) { return abs(x * x - a) > (a.dtype() == f64 ? 1e-13 : 1e-5) * a; },
      [&](V x) { return (x + a / x) / 2; }, options)[0];
}

Value folded(V x) {
  return cond(
      sum(x) > 0, [&] { return sqrt(sum(x)) * x; }, [&] { return x * x; });
}

double at(double x, const std::function<Value(V)>& function) {
  const Value input = Graph().input("x", f64, {});
  return compile({input}, {function(input)})(Tensor::full(f64, {}, x))[0].item<double>();
}

int64_t peak_resident_kilobytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

}  // namespace

TEST_CASE("branches and while loops pass gradcheck to third order, alone, nested and mapped") {
  const std::vector<GraphFunction> functions{
      folded,
      [](V x) { return heron(sum(square(x)), {40}); },
      [](V x) { return vmap(x, [](V a) { return heron(folded(a), {40}); }); },
      [](V x) { return vmap(x, [](V a) { return grad(heron(1 + a * a, {40}), a); }); },
      [](V x) {
        return while_loop(
            x, [](V y) { return norm(y) > 0.4; }, [](V y) { return folded(y) / 4; }, {20});
      },
      [](V x) {
        return cond(
            sum(x) > 0, [&] { return heron(sum(x), {40}); }, [&] { return sum(x); });
      }};
  for (const GraphFunction& function : functions) {
    CHECK(gradcheck(function, {doubles({1.3, -0.4, 2.2})}, {.order = 3}));
    CHECK(gradcheck(function, {Tensor::from<float>({-1.3F, -0.4F, 0.6F})}, {.order = 1}).verdict !=
          GradcheckResult::Verdict::wrong_gradient);
  }
}

TEST_CASE("gradcheck finds a wrong rule in a branch in a while loop") {
  const auto wrong = [](V x) {
    return custom_gradient(
        x, [](V a) { return a / 2; }, [](const Backward& b) { return Gradients{b.dout()}; }, {true})[0];
  };
  const auto body = [&](V y) {
    return cond(
        y > 0, [&] { return wrong(y); }, [&] { return y; });
  };
  const GradcheckResult result = gradcheck([&](V x) { return while_loop(x, [](V y) { return y > 1; }, body, {1000}); },
                                           {Tensor::full(f64, {}, 5)});
  CHECK(result.verdict == GradcheckResult::Verdict::wrong_gradient);
  CHECK(result.op == "custom_gradient");
}

TEST_CASE("what only the other branch reads has no part in a derivative") {
  const auto slope = [](V x) {
    const Value root = sqrt(x);
    return grad(cond(
                    x > 0, [&] { return Value(root); }, [&] { return x * x; }),
                x);
  };
  CHECK(at(-3, slope) == -6);
  CHECK(at(4, slope) == 0.25);
}

TEST_CASE("max_steps is an error, unless stopping there is meant") {
  check_mentions(error_of([] { at(1e6, [](V a) { return heron(a, {3}); }); }),
                 {"while_loop", "after 3 steps", "control_test.cc"});
  check_mentions(error_of([] { at(2, [](V a) { return heron(a, {0}); }); }), {"after 0 steps"});
  check_mentions(error_of([] { at(2, [](V a) { return heron(a, {}); }); }), {"needs max_steps"});
  CHECK(at(9, [](V a) { return heron(a, {1, true}); }) == 5);
  CHECK(at(9, [](V a) { return grad(heron(a, {1, true}), a); }) == 0.5);
  CHECK(at(1, [](V a) { return grad(heron(a, {0}), a); }) == 1);
}

TEST_CASE("a loop touches only the memory of the steps that it takes, at any order") {
  const int64_t before = peak_resident_kilobytes();
  const Value x = Graph().input("x", f32, {2, 64});
  const auto third_derivative = [](V row) {
    const Value start = zeros(row.graph(), {}, i64);
    Value y = while_loop(
        {row, start}, [&](V, V n) { return n < 200 + cast(sum(row), i64); },
        [](V y, V n) {
          return Values{sin(y), n + 1};
        },
        {1'000'000})[0];
    for (int order = 0; order < 3; ++order) y = grad(square(y), row);
    return y;
  };
  const Tensor result = compile({x}, vmap(x, third_derivative))(Rng(0).uniform({2, 64}))[0];
  CHECK(std::isfinite(result.at(0).as<float>()));
  // Each whole stack would take 512 MB.
  CHECK(peak_resident_kilobytes() - before < 100'000);
}

TEST_CASE("each step of a while loop draws afresh") {
  const Graph graph;
  const Rng rng(0);
  const auto draw = [&](V, V n) { return Values{random_uniform(graph, rng, {}), n + 1}; };
  Program tries =
      compile({}, {while_loop({zeros(graph, {}), zeros(graph, {})}, [](V u, V) { return u < 0.9; }, draw, {500})[1]});
  double total = 0;
  for (int run = 0; run < 1000; ++run) total += tries()[0].item<double>();
  CHECK(total / 1000 == doctest::Approx(10).epsilon(0.1));
}

TEST_CASE("an optimizer skips what a branch or a loop uses frozen") {
  const Parameter trained(doubles({1})), fixed(doubles({2}));
  const Value x = Graph().input("x", f64, {1});
  const Value y = cond(
      x > 0, [&] { return x * trained * fixed.frozen(); }, [&] { return Value(x); });
  const Value loss = sum(while_loop(
      y, [](V z) { return z < 9; }, [&](V z) { return z * fixed.frozen(); }, {9})[0]);
  const Values gradients = optim::SGD({trained, fixed}, {.lr = 1}).gradients(loss);
  CHECK(gradients[0].defined());
  CHECK(!gradients[1].defined());
}

TEST_CASE("saved graphs keep branches and while loops") {
  const Value x = Graph().input("x", f64, {"n"}), y = vmap(x, [](V a) { return heron(folded(a), {40}); })[0];
  const GraphModule loaded = reread({{x}, {{"y", y}, {"slope", grad(y, x)}}});
  const Tensor point = doubles({16, -3});
  const std::vector<Tensor> results =
      compile(loaded.inputs(), {loaded["y"], loaded["slope"], grad(loaded["slope"], loaded["x"])})(point);
  check_close(results[0], doubles({8, 3}), 1e-12);
  check_close(results[1], doubles({0.375, -1}), 1e-9);
  check_close(results[2], doubles({-3. / 512, 0}), 1e-7);
}

TEST_CASE("cond and while_loop name what is wrong") {
  const Value x = Graph().input("x", f32, {2});
  const auto same = [&] { return Value(x); };
  check_mentions(error_of([&] { cond(x > 0, same, same); }), {"cond", "one bool", "control_test.cc"});
  check_mentions(error_of([&] { cond(sum(x) > 0, same, [&] { return sum(x); }); }), {"cond", "same types"});
  check_mentions(error_of([&] {
                   while_loop(
                       x, [](V y) { return y > 0; }, [](V y) { return y; }, {5});
                 }),
                 {"while_loop", "one bool"});
  check_mentions(error_of([&] {
                   while_loop(
                       x, [](V y) { return sum(y) > 0; }, [](V y) { return sum(y); }, {5});
                 }),
                 {"while_loop", "the body makes it"});
}
