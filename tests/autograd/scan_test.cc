
#include <cmath>
#include <set>

#include "testing.h"
#include "weft/core/kernel/kernel_table.h"

using namespace weft;
using namespace weft::testing;

namespace {

using L = const Values&;
using Loop = std::function<ScanResult(L initial, L inputs, const ScanBody& body, int64_t length, bool reverse)>;

ScanResult unrolled(L initial, L inputs, const ScanBody& body, int64_t length, bool reverse) {
  const auto slices_at = [&](int64_t place) {
    Values slices;
    for (const Value& input : inputs) slices.push_back(length > 0 ? select(input, 0, place) : sum(input, 0));
    return slices;
  };
  ScanResult all{initial};
  for (const Value& output : body(initial, slices_at(0)).outputs)
    all.outputs.push_back(slice(unsqueeze(output, {0}), 0, 0));
  for (int64_t done = 0; done < length; ++done) {
    const ScanResult step = body(all.state, slices_at(reverse ? length - 1 - done : done));
    all.state = step.state;
    for (size_t k = 0; k < all.outputs.size(); ++k) {
      const Value added = unsqueeze(step.outputs[k], {0});
      all.outputs[k] = concat(reverse ? Values{added, all.outputs[k]} : Values{all.outputs[k], added});
    }
  }
  return all;
}

Loop scanned(bool recompute) {
  return [=](L initial, L inputs, const ScanBody& body, int64_t /*length*/, bool reverse) {
    return scan(initial, inputs, body, {.reverse = reverse, .recompute = recompute});
  };
}

struct Recurrence {
  int64_t length;
  bool nested, reverse;

  /// The values, the gradients to second order and the JVP of a small recurrent network.
  std::vector<Tensor> derivatives(const Loop& loop, const std::string& backend) const {
    const Rng rng(1);
    const Graph g;
    const Parameter weight(rng.normal({3, 3}, 0, 0.5, f64));
    const Value h = g.input("h", f64, {"batch", 3}), xs = g.input("xs", f64, {"time", 2, 3}),
                gain = g.input("gain", f64, {});
    const ScanBody cell = [&](L state, L x) {
      const Value next = tanh(matmul(state[0], weight) * exp(gain) + x[0]);
      return ScanResult{{next, state[1] * cos(sum(state[0]))}, {next * state[1]}};
    };
    const ScanBody inner_loop = [&](L state, L x) { return loop(state, {x[0] * state[1]}, cell, 2, false); };
    const ScanResult result = loop({h, gain}, {xs}, nested ? inner_loop : cell, length, reverse);

    const Values wrt{h, xs, gain, g.read(weight)}, values{result.state[0], result.state[1], result.outputs[0]};
    const auto waves = [](Values list) {
      for (Value& value : list) value = sin(value + 1);
      return list;
    };
    Values outputs = values;
    const Values first = grad(waves(values), wrt);
    for (const Values& more : {first, grad(waves(first), wrt), jvp(values, wrt, waves(wrt))}) {
      outputs.insert(outputs.end(), more.begin(), more.end());
    }
    return compile({h, xs, gain}, outputs, {.backend = backend})(
        rng.normal({2, 3}, 0, 1, f64), rng.normal({length, 2, 3}, 0, 1, f64), Tensor::full(f64, {}, 0.3));
  }
};

void compare_with_unrolled(const std::string& backend) {
  for (const Recurrence model : {Recurrence{0, false, false},
                                 {1, false, false},
                                 {7, false, false},
                                 {7, false, true},
                                 {0, true, false},
                                 {1, true, true},
                                 {7, true, false}}) {
    const std::vector<Tensor> expected = model.derivatives(unrolled, Backend::cpu);
    for (const bool recompute : {false, true}) {
      const std::vector<Tensor> actual = model.derivatives(scanned(recompute), backend);
      for (size_t k = 0; k < actual.size(); ++k) {
        INFO("length ", model.length, ", nested ", model.nested, ", recompute ", recompute, ", result ", k);
        check_close(actual[k], expected[k], 1e-10);
      }
    }
  }
}

bool has_xpu() {
  if (!has_backend(Backend::xpu)) return false;
  const bool found = !detail::KernelTable::of(default_kernels()).backend(Backend::xpu).describe_devices().empty();
  if (!found) MESSAGE("skipped: there is no OpenCL device");
  return found;
}

ScanResult running_sum(L state, L x) { return {{state[0] + x[0]}, {state[0] + x[0]}}; }

struct WithoutRule {
  static constexpr auto signature = "without_rule(x) -> y";
  TensorType infer(const TensorType& x) const { return x; }
};

}  // namespace

TEST_CASE("a scan and its derivatives equal the unrolled graph's on cpu") { compare_with_unrolled(Backend::cpu); }

TEST_CASE("a scan and its derivatives equal the unrolled graph's on onednn") {
  if (has_backend(Backend::onednn)) compare_with_unrolled(Backend::onednn);
}

TEST_CASE("a scan and its derivatives equal the unrolled graph's on xpu") {
  if (has_xpu()) compare_with_unrolled(Backend::xpu);
}

TEST_CASE("a loop stays on a device, unless its body falls back") {
  if (!has_xpu()) return;
  const Value xs = Graph().input("xs", f32, {"time", 1, 1}), zero = zeros(xs.graph(), {1, 1});
  const std::vector<Tensor> point{Tensor::from<float>({4, 5, 7}, {3, 1, 1})};
  Program whole = compile({xs}, scan(zero, xs, running_sum).state, {.backend = Backend::xpu, .strict = true});
  CHECK(whole(point)[0].item<float>() == 16);
  CHECK(whole.profile(point, 1).events.size() > 3);
  check_mentions(whole.plan(point).text, {"(scan, xpu, "});
  CHECK(count_kernels(whole.plan(point), "download") == 1);

  const auto body = [](L state, L x) { return running_sum({cholesky(state[0] + x[0])}, {zeros_like(x[0])}); };
  Program mixed = compile({xs}, scan(zero, xs, body).state, {.backend = Backend::xpu});
  CHECK(mixed(point)[0].item<float>() == doctest::Approx(std::sqrt(7 + std::sqrt(7))));
  CHECK(mixed.plan(point).fallbacks == std::vector<std::string>{"cholesky"});
}

TEST_CASE("a scan passes gradcheck to third order, in any dtype") {
  const auto function = [](const Value& start, const Value& xs, const Value& weight) {
    const auto body = [&](L state, L x) {
      return ScanResult{{state[1], sin(state[0] * weight + x[0])}, {state[0], weight}};
    };
    const ScanResult result = scan({start, start}, xs, body, {.recompute = true});
    return Values{result.state[1], result.outputs[0], result.outputs[1]};
  };
  const Rng rng(1);
  for (const DType dtype : {f64, f32, bf16, c128}) {
    const auto draw = [&](const Sizes& sizes) { return rng.uniform(sizes, -0.5, 0.5, dtype); };
    CHECK(gradcheck(function, {draw({2}), draw({5, 2}), draw({2})}, {.order = dtype == f64 ? 3 : 1}));
  }
}

TEST_CASE("one Program serves any length, with a plan that does not grow") {
  const Graph g;
  const Value xs = g.input("xs", f64, {"time"});
  for (const bool recompute : {false, true}) {
    const Value sums = scan(zeros(g, {}, f64), xs, running_sum, {.recompute = recompute}).outputs[0];
    Program program = compile({xs}, {sums, cumsum(xs, 0), grad(square(sums), xs), grad(square(cumsum(xs, 0)), xs)});
    for (const int64_t length : {0, 1, 2, 3, 16, 17, 1000}) {
      const std::vector<Tensor> results = program(Rng(1).normal({length}, 0, 1, f64));
      check_close(results[0], results[1], 1e-12);
      check_close(results[2], results[3], 1e-12);
    }
    CHECK(program.plan({Tensor(f64, {100'000})}).kernels.size() < 100);
  }
}

TEST_CASE("a loop keeps its states only for a gradient, and few of them if it recomputes") {
  constexpr int64_t length = 2500, state_bytes = 4000;
  const Value x = Graph().input("x", f32, {state_bytes / 4});
  const auto states_kept = [&](bool recompute, bool backward) {
    const auto body = [](L state, L) { return ScanResult{{sin(state[0])}, {cos(state[0])}}; };
    const Value y = scan(x, {}, body, {.length = length, .recompute = recompute}).state[0];
    return compile({x}, {backward ? grad(y, x) : y}).plan({Tensor(f32, {state_bytes / 4})}).arena_bytes / state_bytes;
  };
  CHECK(states_kept(false, false) < 5);
  CHECK(states_kept(false, true) >= length);
  CHECK(states_kept(false, true) < length + 20);
  CHECK(states_kept(true, true) < 3 * 50 + 20);
}

TEST_CASE("random ops draw afresh at each step of each loop and in each run, and the gradient sees the same numbers") {
  for (const bool recompute : {false, true}) {
    const Rng rng(1);
    const Graph g;
    const Value xs = g.input("xs", f64, {5, 3});
    const auto inner = [&](L, L x) { return ScanResult{{}, {x[0] * random_uniform(g, rng, {}, f64)}}; };
    const auto outer = [&](L, L x) { return scan({}, x, inner, {.recompute = recompute}); };
    const Value drawn = scan({}, xs, outer, {.recompute = recompute}).outputs[0];
    Program program = compile({xs}, {drawn, grad(drawn, xs)});
    std::set<double> seen;
    for (int run = 0; run < 2; ++run) {
      const std::vector<Tensor> results = program(Tensor::full(f64, {5, 3}, 1));
      check_close(results[1], results[0], 0);
      for (const double number : results[0].data<double>()) seen.insert(number);
    }
    CHECK(seen.size() == 30);
  }
}

TEST_CASE("the trap and other errors name the step, in the gradient too") {
  const Graph g;
  const Value xs = g.input("xs", f64, {"time"}), zero = zeros(g, {}, f64);
  const Tensor point = doubles({1, 1, 1, 1, 1, 0, 1});
  for (const ScanOptions& options : {ScanOptions{}, {.reverse = true}, {.recompute = true}}) {
    const auto error = [&](Value (*function)(const Located&)) {
      const Value y = scan(
                          zero, xs, [&](L state, L x) { return running_sum(state, {function(x[0])}); }, options)
                          .state[0];
      return error_of([&] { compile({xs}, {y, grad(y, xs)}, {.trap_non_finite = true})(point); });
    };
    check_mentions(error(log), {"log: ", "-inf", "in step 5 of the loop\n  at ", "scan_test.cc:"});
    check_mentions(error(sqrt), {"gradient of sqrt: ", "in step 5 of"});
    CHECK(error(exp) == "no error");
  }
  const auto lookup = [&](L, L x) { return ScanResult{{}, {gather(xs, x[0])}}; };
  check_mentions(error_of([&] { compile({xs}, scan({}, arange(g, 9), lookup).outputs)(point); }),
                 {"gather", "in step 7 of"});

  const auto largest = [](L state, L x) { return ScanResult{{maximum(state[0], x[0])}}; };
  const Value top = scan(full(g, {}, -INFINITY, f64), xs, largest).state[0];
  CHECK(error_of([&] { compile({xs}, {grad(top, xs)}, {.trap_non_finite = true})(point); }) == "no error");
}

TEST_CASE("the trap names the step on a device") {
  if (!has_xpu()) return;
  const Value xs = Graph().input("xs", f32, {"time"});
  const Values logs = scan({}, xs, [](L, L x) { return ScanResult{{}, {log(x[0])}}; }).outputs;
  Program program = compile({xs}, logs, {.backend = Backend::xpu, .trap_non_finite = true});
  check_mentions(error_of([&] { program(Tensor::from<float>({1, 1, 0, 1})); }), {"log: ", "in step 2 of"});
}

TEST_CASE("a state that is off the gradient's path needs no rule and makes no NaN") {
  const Graph g;
  const Value x = g.constant(Tensor::full(f64, {}, 2)), zero = zeros(g, {}, f64);
  const auto body = [&](L s, L) {
    return ScanResult{{s[0] * x, sqrt(s[1] * s[0]), apply_op(WithoutRule{}, {s[2] + x})}};
  };
  const Values state = scan({x, zero, zero}, {}, body, {.length = 3}).state;
  CHECK(evaluate(grad(state[0], x)).item<double>() == 32);
  check_mentions(error_of([&] { grad(state[2], x); }), {"without_rule", "scan_test.cc:"});
}

TEST_CASE("a body may take gradients and Jacobians of its own") {
  const auto descend = [](const Value& start, const Value& stiffness) {
    const auto body = [&](L state, L) {
      const Value energy = sum(stiffness * cosh(state[0])) + square(sum(state[0]));
      return ScanResult{{state[0] - solve(hessian(energy, state[0]), grad(energy, state[0]))}};
    };
    return scan(start, {}, body, {.length = 2}).state;
  };
  CHECK(gradcheck(descend, {doubles({1, -2}), doubles({2, 3})}));
}

TEST_CASE("a captured 16-bit value's gradient is added up in float32") {
  const Value x = Graph().constant(Tensor::full(bf16, {}, 1));
  const Value copies = scan(x, {}, [&](L state, L) { return ScanResult{state, {x}}; }, {.length = 1024}).outputs[0];
  CHECK(evaluate(grad(copies, x)).item<float>() == 1024);
}

TEST_CASE("scan refuses what does not fit") {
  const Graph g;
  const Value x = g.input("x", f32, {2}), xs = g.input("xs", f32, {3, 2}), ys = g.input("ys", f32, {"n", 2});
  const auto error = [&](L inputs, const ScanBody& body, const ScanOptions& options = {}) {
    const std::string text = error_of([&] { scan(x, inputs, body, options); });
    check_mentions(text, {"scan: "});
    return text;
  };
  check_mentions(error({}, running_sum), {"needs a length", "scan_test.cc:"});
  check_mentions(error({sum(x)}, running_sum), {"axis of steps"});
  check_mentions(error({xs, x}, running_sum), {"f32[2]", "3 steps", "scan_test.cc:"});
  check_mentions(error({xs}, running_sum, {.length = 4, .recompute = true}), {"f32[3, 2]", "4 steps"});
  check_mentions(error({}, [](L s, L) { return ScanResult{s}; }, {.length = -1}), {"negative"});
  check_mentions(error({xs}, [](L, L) { return ScanResult{}; }), {"has 1 values", "returns 0"});
  check_mentions(error({xs}, [](L s, L) { return ScanResult{{sum(s[0])}}; }), {"state 0 is f32[2]", "f32[]"});
  check_mentions(error({xs}, [](L s, L) { return ScanResult{s, {Value()}}; }), {"undefined"});
  check_mentions(error({xs}, [](L, L) { return ScanResult{{zeros(Graph(), {2})}}; }), {"different graphs"});

  const std::vector<Tensor> point{Tensor(f32, {2}), Tensor(f32, {3, 2}), Tensor(f32, {4, 2})};
  for (const bool recompute : {false, true}) {
    const auto late_error = [&](L inputs, const std::optional<Dim>& length) {
      const Values state =
          scan(x, inputs, [](L s, L) { return ScanResult{{-s[0]}}; }, {.length = length, .recompute = recompute}).state;
      return error_of([&] { compile({x, xs, ys}, state)(point); });
    };
    check_mentions(late_error({xs, ys}, {}), {"scan: ", "f32[4, 2]"});
    check_mentions(late_error({}, ys.dim(0) - 7), {"scan: the length -3 is negative"});
  }

  Value leaked;
  scan(x, xs, [&](L s, L) { return ScanResult{{leaked = -s[0]}}; });
  check_mentions(error_of([&] { compile({x, xs}, {leaked}); }), {"an argument of a scan's body"});
}
