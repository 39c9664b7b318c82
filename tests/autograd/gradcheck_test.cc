// Faults are planted, and gradcheck must catch each and blame the right op.

#include <cmath>
#include <sstream>

#include "testing.h"
#include "weft/core/kernel/kernel_table.h"

using namespace weft;
using namespace weft::testing;
using Verdict = GradcheckResult::Verdict;

namespace {

using Rule = Value (*)(const Value& x, const Value& y, const Value& dz);

/// x * x * y, with any rule for x.
struct Planted {
  static constexpr auto signature = "planted(x, y) -> z";
  Rule rule;

  TensorType infer(const TensorType& /*x*/, const TensorType& y) const { return y; }
  Value decompose(const Value& x, const Value& y) const { return x * x * y; }
  Gradients gradient(const Backward& b) const {
    return {rule(b.input(0), b.input(1), b.dout()), b.dout() * conj(square(b.input(0)))};
  }
};

using V = const Value&;

Value right_rule(V x, V y, V dz) { return sum_to(dz * conj(2 * x * y), x.shape()); }

/// Checks the op among innocent ones. x broadcasts over the rows of y.
GradcheckResult check_planted(Rule rule, DType dtype = f64, const GradcheckOptions& options = {}, int64_t width = 3) {
  const Rng rng(1);
  const Graph graph;
  const Value a = graph.input("a", dtype, {width}), b = graph.input("b", dtype, {"rows", width});
  const NameScope scope(graph, "block");
  const Value z = cos(apply_op(Planted{rule}, {sin(a), exp(b)})) + b;
  return gradcheck({a, b}, {z}, {rng.uniform({width}, -1, 1, dtype), rng.uniform({2, width}, -1, 0, dtype)}, options);
}

void check_blamed(const GradcheckResult& result, Verdict verdict, const std::string& op, int order = 1) {
  INFO(result);
  CHECK(!result);
  CHECK(result.verdict == verdict);
  CHECK(result.op == op);
  CHECK(result.order == order);
}

/// The default kernels, but one of them scales its first float32 result.
KernelRegistry with_scaled_kernel(const std::string& name, const std::string& backend, float factor) {
  KernelRegistry kernels = default_kernels();
  const detail::KernelEntry original = detail::KernelTable::of(kernels).at(name, Backend::cpu, f32);
  kernels.add(name, backend, Layout::row_major, {f32}, {[=](KernelSetup& setup) -> Launch {
                return [=, launch = original.kernel->prepare(setup), count = setup.outputs[0].count()](auto& call) {
                  launch(call);
                  for (float& number : std::span(call.template output<float>(), count)) number *= factor;
                };
              }});
  return kernels;
}

}  // namespace

TEST_CASE("the op that faults are planted in passes while its rule is right") {
  for (const DType dtype : {f64, f32, f16, bf16, c64, c128}) CHECK(check_planted(right_rule, dtype, {.order = 2}));
  CHECK(check_planted(right_rule, f64, {.order = 4}));
}

TEST_CASE("a wrong sign is caught, and the report names the input, the element, both values and the op") {
  const GradcheckResult result = check_planted([](V x, V y, V dz) { return -right_rule(x, y, dz); });
  check_blamed(result, Verdict::wrong_gradient, "planted");
  CHECK(result.input == "a");
  CHECK(result.element == 0);
  CHECK(result.actual == doctest::Approx(-result.expected));
  CHECK(result.actual != 0);
  std::ostringstream report;
  report << result;
  check_mentions(report.str(), {"wrong gradient (order 1, reverse mode)", "output 0[0, 0] by a[0]",
                                "6 of the 6 x 3 entries", "computed:", "is planted", "in block", "gradcheck_test.cc:"});
}

TEST_CASE("wrong rules are caught in each mode and in each dtype") {
  const std::vector<Rule> rules{
      [](V x, V y, V dz) { return flip(right_rule(x, y, dz), {0}); },     // Permuted.
      [](V x, V y, V dz) { return right_rule(x, y, flip(dz, {0})); },     // Permuted, which a uniform seed would hide.
      [](V x, V y, V dz) { return select(dz * conj(2 * x * y), 0, 0); },  // Not summed over the broadcast axis.
      [](V x, V y, V dz) { return 1.001 * right_rule(x, y, dz); },
      [](V x, V y, V dz) { return right_rule(x, y, dz) * std::nan(""); }};
  for (const Rule rule : rules) {
    for (const AutodiffMode mode : {AutodiffMode::reverse, AutodiffMode::forward}) {
      for (const DType dtype : {f64, f32, bf16, c128}) {
        const GradcheckResult result = check_planted(rule, dtype, {.mode = mode});
        check_blamed(result, Verdict::wrong_gradient, "planted");
        CHECK(result.mode == mode);
      }
    }
  }
}

TEST_CASE("a missing sum that leaves the wrong shape is blamed too") {
  const GradcheckResult result = check_planted([](V x, V y, V dz) { return dz * 2 * x * y; });
  check_blamed(result, Verdict::no_gradient, "planted");
  check_mentions(result.details, {"f64[rows, 3]", "f64[3]"});
}

TEST_CASE("a missing conjugate shows only in complex numbers") {
  const Rule rule = [](V x, V y, V dz) { return sum_to(dz * 2 * x * y, x.shape()); };
  CHECK(check_planted(rule, f64));
  check_blamed(check_planted(rule, c128), Verdict::wrong_gradient, "planted");
}

TEST_CASE("a rule that is right only to first order fails at the second") {
  const Rule rule = [](V x, V y, V dz) { return right_rule(stop_gradient(x), y, dz); };
  CHECK(check_planted(rule));
  check_blamed(check_planted(rule, f64, {.order = 3}), Verdict::wrong_gradient, "planted", 2);
}

TEST_CASE("an error of 0.1% in one element of thousands is found") {
  const Rule rule = [](V x, V y, V dz) {
    return right_rule(x, y, dz) * (1 + 0.001 * cast(arange(x.graph(), x.dim(0)) == 1234, x.dtype()));
  };
  const GradcheckResult result = check_planted(rule, f64, {}, 2000);
  check_blamed(result, Verdict::wrong_gradient, "planted");
  CHECK(result.element == 1234);
}

TEST_CASE("the noise of short steps does not excuse an error that is ten times the tolerance") {
  const Rule rule = [](V x, V y, V dz) { return 1.00001 * right_rule(x, y, dz); };
  check_blamed(check_planted(rule), Verdict::wrong_gradient, "planted");
  CHECK(check_planted(rule, f64, {.tolerance = 1e-4}));
}

TEST_CASE("a small wrong gradient is not hidden by a large one, or by a large value") {
  const auto function = [](V x, V y) {
    return 1e4 * sin(y) + 1e-2 * apply_op(Planted{[](V a, V b, V dz) { return 1.001 * right_rule(a, b, dz); }}, {x, y});
  };
  check_blamed(gradcheck(function, {doubles({0.5}), doubles({0.7})}), Verdict::wrong_gradient, "planted");
}

TEST_CASE("a grad kernel that is wrong on one backend is blamed there") {
  if (!has_backend(Backend::onednn)) return;
  const KernelRegistry kernels = with_scaled_kernel("pixel_shuffle_grad", Backend::onednn, 1.001F);
  const auto function = [](V x) { return tanh(pixel_shuffle(sin(x), 2)); };
  const Tensor x = Rng(1).normal({1, 4, 2, 3});
  CHECK(gradcheck(function, {x}, {.backend = Backend::cpu, .kernels = kernels}));
  const GradcheckResult result = gradcheck(function, {x}, {.backend = Backend::onednn, .kernels = kernels});
  check_blamed(result, Verdict::wrong_kernel, "pixel_shuffle_grad");
  CHECK(result.input == "argument 0");
  CHECK(result.actual / result.expected == doctest::Approx(1.001));
  check_mentions(to_string(result), {"float32 on onednn", "for the gradient of pixel_shuffle"});
}

TEST_CASE("a forward kernel that is wrong in one dtype is blamed") {
  const GradcheckOptions options{.backend = Backend::cpu,
                                 .kernels = with_scaled_kernel("pixel_shuffle", Backend::cpu, 1.01F)};
  const auto function = [](V x) { return pixel_shuffle(2 * x, 2) + 1; };
  CHECK(gradcheck(function, {Rng(1).normal({1, 4, 2, 3}, 0, 1, f64)}, options));
  check_blamed(gradcheck(function, {Rng(1).normal({1, 4, 2, 3})}, options), Verdict::wrong_kernel, "pixel_shuffle", 0);
}

TEST_CASE("a formula that loses its digits in float32 is imprecise, and no op is blamed") {
  check_blamed(gradcheck([](V x) { return (x + 1e6) - 1e6; }, {Rng(1).normal({5})}), Verdict::imprecise, "", 0);
}

TEST_CASE("a kink is told from a wrong gradient") {
  const GradcheckResult result = gradcheck([](V x) { return 2 * relu(sin(x)); }, {doubles({1, 0, -1})});
  check_blamed(result, Verdict::kink, "relu");
  CHECK(result.element == 1);
  check_mentions(result.details, {"0 on the left and 2 on the right"});

  check_blamed(gradcheck([](V x) { return max(x); }, {doubles({1, 1, 1})}), Verdict::kink, "max");
  check_blamed(gradcheck([](V x) { return relu(x) - relu(-x); }, {doubles({0})}), Verdict::kink, "relu");
  check_blamed(gradcheck([](V x) { return square(relu(x)); }, {doubles({0})}, {.order = 2}), Verdict::kink, "relu", 2);

  const auto both = [](V x) {
    return apply_op(Planted{[](V a, V b, V dz) { return -right_rule(a, b, dz); }}, {relu(x), x});
  };
  check_blamed(gradcheck([&](V x) { return relu(x) + both(x); }, {doubles({0, 1})}), Verdict::wrong_gradient,
               "planted");
}

TEST_CASE("right gradients pass near kinks and poles, and at large and tiny values") {
  CHECK(gradcheck([](V x) { return relu(x); }, {doubles({1e-6, -1e-8, 2})}, {.order = 2}));
  CHECK(gradcheck([](V x) { return log(x); }, {doubles({1e-6, 1, 1e9})}));
  CHECK(gradcheck([](V x) { return sin(1e4 * x); }, {doubles({0.3, 0.4})}));
  CHECK(gradcheck([](V x) { return x + 1e9; }, {doubles({0.3})}));
  CHECK(gradcheck([](V x) { return sum(softmax(x)); }, {Rng(1).normal({9})}, {.order = 3}));
}

TEST_CASE("a point where the function is not finite is reported") {
  check_blamed(gradcheck([](V x) { return 2 * log(x - 1); }, {doubles({2, 0})}), Verdict::not_finite, "log");
  const GradcheckResult masked = gradcheck([](V x) { return square(sqrt(x * x)); }, {doubles({0, 1})});
  check_blamed(masked, Verdict::wrong_gradient, "sqrt");
  CHECK(std::isnan(masked.actual));
}

TEST_CASE("stop_gradient is blamed only if no rule is wrong") {
  check_blamed(gradcheck([](V x) { return x * stop_gradient(x); }, {doubles({1, 2})}), Verdict::wrong_gradient,
               "stop_gradient");
  const auto function = [](V x) {
    const Value shares = softmax(x - stop_gradient(max(x)));
    return apply_op(Planted{[](V a, V b, V dz) { return -right_rule(a, b, dz); }}, {shares, x});
  };
  check_blamed(gradcheck(function, {doubles({1, 2})}), Verdict::wrong_gradient, "planted");
}

TEST_CASE("a fault inside a loop is blamed on its op") {
  const auto checked = [](const GraphFunction& step, DType dtype = f64, const GradcheckOptions& options = {}) {
    const Value x = Graph().input("x", dtype, {1, 4, 1, "n"});
    const auto body = [&](const Values& state, const Values&) { return ScanResult{step.call({sin(state[0])})}; };
    return gradcheck({x}, scan(x, {}, body, {.length = 5, .recompute = true}).state,
                     {Rng(1).uniform({1, 4, 1, 1}, 0.9, 1, dtype)}, options);
  };
  const Rule wrong = [](V x, V y, V dz) { return 1.001 * right_rule(x, y, dz); };
  check_blamed(checked([&](V x) { return 2 * apply_op(Planted{wrong}, {x, x}); }), Verdict::wrong_gradient, "planted");
  check_blamed(checked([](V x) { return x + stop_gradient(x); }), Verdict::wrong_gradient, "stop_gradient");
  check_blamed(
      checked([](V x) { return pixel_unshuffle(pixel_shuffle(x, 2), 2); }, f32,
              {.backend = Backend::cpu, .kernels = with_scaled_kernel("pixel_shuffle_grad", Backend::cpu, 1.01F)}),
      Verdict::wrong_kernel, "pixel_shuffle_grad");
}

TEST_CASE("a model with dropout passes, and its parameters and generator stay as they were") {
  const Rng rng(3);
  const nn::Conv2d conv(2, 8, 3, rng);
  const nn::Linear head(8 * 5 * 5, 4, rng);
  const Graph graph;
  const Value x = graph.input("x", f32, {"batch", 2, 12, 12}), y = graph.input("y", i64, {"batch"});
  const Value loss = cross_entropy(head(dropout(flatten(max_pool2d(relu(conv(x)), 2), 1), 0.3, rng)), y);
  const std::vector<Tensor> point{rng.normal({8, 2, 12, 12}), rng.integers({8}, 0, 4)};
  const Tensor state = rng.state().value(), weight = head.parameters()[0].value();

  CHECK(gradcheck({x, y}, {loss}, point, {.order = 2, .parameters = parameters(conv, head)}));
  check_close(rng.state().value(), state, 0);
  check_close(head.parameters()[0].value(), weight, 0);
}

TEST_CASE("only the listed parameters are checked") {
  const Parameter weight(doubles({1, 2}), "weight");
  const auto function = [&](V y) {
    return apply_op(Planted{[](V, V, V dz) { return dz; }}, {y.graph().read(weight), y});
  };
  CHECK(gradcheck(function, {doubles({3, 4})}));
  CHECK(gradcheck(function, {doubles({3, 4})}, {.parameters = {weight}}).input == "weight");
}

TEST_CASE("gradcheck refuses what it cannot check") {
  const auto error = [](const GraphFunction& function, const Tensor& x, const GradcheckOptions& options = {}) {
    return error_of([&] { CHECK(!gradcheck(function, {x}, options)); });
  };
  const auto twice = [](V x) { return x + x; };
  const Tensor x = doubles({1});
  check_mentions(error(twice, Tensor(i64, {2})), {"gradcheck", "no input"});
  check_mentions(error([](V a) { return a > 0; }, x), {"gradcheck", "no output"});
  check_mentions(error([](V a, V b) { return a + b; }, x), {"takes 2 arguments"});
  check_mentions(error(twice, x, {.order = 0}), {"order"});
  check_mentions(error(twice, x, {.tolerance = -1}), {"tolerance"});
  check_mentions(error(twice, x, {.backend = "abacus"}), {"abacus"});
  check_mentions(error(twice, x, {.parameters = {Parameter(x, "unused")}}), {"\"unused\""});
}
