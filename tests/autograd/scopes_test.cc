// What transforms make of the scopes and the values around them.
#include <algorithm>

#include "testing.h"

using namespace weft;
using namespace weft::testing;

namespace {

using L = const Values&;

bool is_narrowed(const Value& value) { return to_string(value).find("bf16") != std::string::npos; }

}  // namespace

TEST_CASE("a gradient by a Value that nothing reads is an error") {
  const Graph g;
  const Value z = g.constant(Tensor::from<double>({1, 2, 3})), y = sum(square(z)), head = slice(z, 0, 2);
  check_mentions(error_of([&] { grad(y, head); }), {"grad: nothing reads", "slice", "scopes_test.cc"});
  check_mentions(error_of([&] { jvp(y, head, ones_like(head)); }), {"jvp: nothing reads"});
  check_mentions(error_of([&] { jacobian(y, head); }), {"nothing reads"});
  const Values parts = split(z, {1, 2});
  check_mentions(error_of([&] { grad(square(parts[0]), parts[1]); }), {"nothing reads"});

  CHECK(evaluate(grad(y, y)).item<double>() == 1);
  const Value line = z * 3, unused = g.constant(Tensor::from<double>({5}));
  CHECK(evaluate(grad(grad(2 * line, line), line)).to_vector<double>() == std::vector<double>{0, 0, 0});
  CHECK(evaluate(grad(y, unused)).item<double>() == 0);
  CHECK(evaluate(grad(y, Parameter(Tensor(f64, {})).frozen())).item<double>() == 0);
}

TEST_CASE("a Value that has leaked from a body is an error") {
  const Graph g;
  const Value x = full(g, {}, 2, f64);
  Value state, constant, invariant;
  const auto body = [&](L s, L) {
    state = -s[0];
    constant = g.constant(Tensor::full(f64, {}, 3));
    invariant = x * x;
    return ScanResult{{state * constant + invariant}};
  };
  const Value y = scan(x, {}, body, {.length = 1}).state[0];
  check_mentions(error_of([&] { grad(y, state); }), {"leaked"});
  check_mentions(error_of([&] { grad(y, constant); }), {"leaked"});
  check_mentions(error_of([&] { state + 1; }), {"leaked", "scopes_test.cc"});
  CHECK(evaluate(grad(y, invariant)).item<double>() == 1);
}

TEST_CASE("MixedPrecision in and between scans leaves each step its own random numbers") {
  const Graph g;
  const Rng rng(0);
  const auto inner = [&](L s, L) {
    const nn::MixedPrecision precision(g);
    return ScanResult{s, {random_uniform(g, rng, {}, f64)}};
  };
  const auto outer = [&](L s, L) {
    const nn::MixedPrecision precision(g);
    return ScanResult{s, scan(s, {}, inner, {.length = 3}).outputs};
  };
  std::vector<double> drawn = evaluate(scan(zeros(g, {}), {}, outer, {.length = 3}).outputs[0]).to_vector<double>();
  std::ranges::sort(drawn);
  CHECK(std::ranges::adjacent_find(drawn) == drawn.end());
}

TEST_CASE("MixedPrecision reaches attention, custom gradients and scans") {
  const Graph g;
  const Value x = g.input("x", f32, {2, 2});
  const nn::MixedPrecision precision(g);
  CHECK(is_narrowed(attention(x, x, x)));
  const auto forward = [](const Value& a) { return matmul(a, a); };
  CHECK(is_narrowed(custom_gradient(x, forward, [](const Backward& b) { return Gradients{b.dout()}; })[0]));
  CHECK(is_narrowed(scan(x, {}, [&](L s, L) { return ScanResult{{forward(s[0])}}; }, {.length = 2}).state[0]));
  const nn::MixedPrecision none(g, false);
  CHECK(!is_narrowed(forward(x)));
}

TEST_CASE("a custom gradient sees the Values around it") {
  const Graph g;
  const Value x = full(g, {}, 2, f64), factor = full(g, {}, 5, f64), slope = full(g, {}, 7, f64);
  const Value y = custom_gradient(
      x, [&](const Value& a) { return a * factor; }, [&](const Backward& b) { return Gradients{b.dout() * slope}; })[0];
  CHECK(evaluate(y).item<double>() == 10);
  CHECK(evaluate(grad(y, x)).item<double>() == 7);
  CHECK(evaluate(grad(y, slope)).item<double>() == 0);
  CHECK(evaluate(grad(grad(y, x), slope)).item<double>() == 1);
  check_mentions(error_of([&] { grad(y, factor); }), {"no rule for the f64[]", "not among its inputs"});
}

TEST_CASE("a module runs with other weights") {
  const nn::Linear layer(1, 1, Rng(0));
  const Parameters weights = parameters(layer);
  weights[0].set(Tensor::full(f32, {1, 1}, 3));
  weights[1].set(Tensor::full(f32, {1}, 0));
  const Graph g;
  const Value x = full(g, {1, 1}, 2);
  const auto loss = [&] { return sum(square(layer(x))); };
  // One step of MAML: w' = w - 0.1 * 8w = 0.2w, so the loss after it is 0.16w^2.
  const Value fast = g.read(weights[0]) - 0.1 * grad(loss(), weights[0]);
  const Value adapted = with_weights({weights[0]}, {fast}, loss);
  CHECK(evaluate(adapted).item<float>() == doctest::Approx(0.16 * 9));
  CHECK(evaluate(grad(adapted, weights[0])).item<float>() == doctest::Approx(0.32 * 3));
  CHECK(evaluate(loss()).item<float>() == 36);
  check_mentions(error_of([&] { with_weights({weights[1]}, {fast}, loss); }),
                 {"with_weights", "f32[1], not f32[1, 1]"});
  check_mentions(error_of([&] { with_weights(weights, {fast}, loss); }), {"1 values for 2 parameters"});
}
