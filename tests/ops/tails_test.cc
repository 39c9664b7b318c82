// Values and derivatives where a plain formula cancels, overflows or multiplies 0 by infinity.
#include <cmath>
#include <numbers>

#include "precision.h"

using namespace weft;
using namespace weft::testing;

namespace {

double logistic_slope(double x) { return 0.25 / std::pow(std::cosh(x / 2), 2); }

TEST_CASE("S-shaped functions keep their slopes in both tails") {
  for (const DType dtype : {f32, f64}) {
    Expectations e;
    const Value x = e.input({18, -18, 3.9, 4.1, 0, 3e38, -INFINITY}, dtype);
    const double s = logistic_slope(18), a = logistic_slope(3.9), b = logistic_slope(4.1);
    e.add(derivative(sigmoid(x), x), {s, s, a, b, 0.25, 0, 0});
    e.add(derivative(sigmoid(x), x, 2), {-s, s, -a * std::tanh(1.95), -b * std::tanh(2.05), 0, 0, 0});
    e.add(derivative(tanh(x / 2), x), {2 * s, 2 * s, 2 * a, 2 * b, 0.5, 0, 0});
    e.add(derivative(softplus(x), x, 2), {s, s, a, b, 0.25, 0, 0});
    e.add(derivative(log_sigmoid(x), x, 2), {-s, -s, -a, -b, -0.25, 0, 0});

    const Value far = e.input({18, -18, 3e38, -INFINITY}, dtype), tiny = e.input({1e-10}, dtype);
    e.add(derivative(tanh(far / 2), far, 3), {2 * s, 2 * s, 0, 0});
    e.add(derivative(silu(far), far), {1 + 17 * s, -17 * s, 1, 0});
    e.add(derivative(silu(far), far, 2), {-16 * s, -16 * s, 0, 0});
    e.add(derivative(sigmoid(tiny), tiny, 2), {-1e-10 / 8});
    e.check();
  }
}

TEST_CASE("gelu and erf have no curvature far out") {
  Expectations e;
  const Value x = e.input({1.5e13, -1.5e13, 3e38, -INFINITY});
  for (const int order : {2, 3}) {
    for (const Value& y : {gelu(x), gelu(x, {.approximate = true}), erf(x)})
      e.add(derivative(y, x, order), {0, 0, 0, 0});
  }
  e.check();
}

TEST_CASE("the inverse trigonometric functions have their derivatives at the ends of their ranges") {
  Expectations e;
  const Value x = e.input({2e38, -INFINITY, 1e10, 1e-10, 1});
  e.add(derivative(atan(x), x), {0, 0, 1e-20, 1, 0.5});
  e.add(derivative(atan(x), x, 2), {0, 0, -2e-30, -2e-10, -0.5});

  const double edge = 0.9999F;
  const Value u = e.input({edge, 1e-10});
  e.add(derivative(asin(u), u), {1 / std::sqrt(1 - edge * edge), 1});
  e.add(derivative(acos(u), u, 2), {-edge * std::pow(1 - edge * edge, -1.5), -1e-10});

  const Value rise = e.input({1e-30, 3e30, INFINITY, 0}), run = e.input({0, 4e30, 1, 0});
  e.add(grad(atan2(rise, run), rise), {0, 1.6e-31, 0, 0});
  e.add(grad(atan2(rise, run), run), {-1e30, -1.2e-31, 0, 0});
  e.check();
}

TEST_CASE("a power's derivatives end in zeros, however small the base") {
  Expectations e;
  const Value x = e.input({1e-42, 1e-20, 0, -2});
  for (const int n : {0, 1, 2}) {
    for (const int more : {1, 2, 3}) e.add(derivative(pow(x, n), x, n + more), {0, 0, 0, 0});
  }
  const Value base = e.input({1e-20, INFINITY}), exponent = e.input({0, -1});
  e.add(grad(grad(pow(base, exponent), base), exponent), {1e20, 0});
  e.add(grad(pow(base, exponent), exponent), {std::log(1e-20), 0});
  e.check();
}

TEST_CASE("a small seed brings a steep slope back into range") {
  Expectations e;
  const Value x = e.input({1e-30});
  e.add(grad(reciprocal(x) * 1e-30, x), {-1e30});
  e.add(grad(rsqrt(x) * 1e-30, x), {-5e14});
  e.check();
}

TEST_CASE("the rules of 16-bit floats compute in float32") {
  Expectations e;
  const Value x = e.input({1.0 / 1024}, f16), y = e.input({4}, f16);
  e.add(grad(x / (x * x * 512) / 1024, x), {-2}, 1e-3);
  e.add(grad(tanh(y), y), {4 * logistic_slope(8)}, 1e-3);

  const Value ties = e.input(std::vector<double>(70000, 1), f16);
  for (const Value& extreme : {max(ties), min(ties)}) e.add(select(grad(extreme, ties), 0, 5), {1.0 / 70000}, 3e-3);
  e.check();
}

TEST_CASE("bce_with_logits keeps small losses, and has its limits") {
  Expectations e;
  const Value x = e.input({-18, 18, INFINITY, -INFINITY, INFINITY, -INFINITY, 0});
  const Value target = e.input({0, 1, 1, 0, 0, 0.5, 0.25}), loss = bce_with_logits(x, target, LossReduction::none);
  const double small = std::exp(-18);
  e.add(loss, {small, small, 0, 0, INFINITY, INFINITY, std::numbers::ln2});
  e.add(derivative(loss, x), {small, -small, 0, 0, 1, -0.5, 0.25});
  e.add(derivative(loss, x, 2), {small, small, 0, 0, 0, 0, 0.25});
  e.check();
}

TEST_CASE("logsumexp over a row of -inf has a gradient of 0") {
  Expectations e;
  const Value x = e.input({-INFINITY, -INFINITY, -INFINITY, 1}), y = logsumexp(reshape(x, {2, 2}), 1);
  e.add(y, {-INFINITY, 1});
  e.add(grad(y, x), {0, 0, 0, 1});
  e.add(grad(logsumexp(y), x), {0, 0, 0, 1});
  e.add(derivative(y, x, 2), {0, 0, 0, 0});
  e.check();
}

TEST_CASE("logaddexp is right at infinities, and smooth where its arguments are equal") {
  Expectations e;
  const Value x = e.input({-INFINITY, INFINITY, INFINITY, -INFINITY, 1000, 0});
  const Value y = e.input({-INFINITY, INFINITY, -INFINITY, 2, 1000, -20}), z = logaddexp(x, y);
  const double small = std::exp(-20);
  e.add(z, {-INFINITY, INFINITY, INFINITY, 2, 1000 + std::numbers::ln2, small});
  e.add(grad(z, x), {0, 0.5, 1, 0, 0.5, 1});
  e.add(grad(z, y), {0, 0.5, 0, 1, 0.5, small});
  e.add(derivative(z, x, 2), {0, 0, 0, 0, 0.25, small});
  e.add(derivative(z, x, 3), {0, 0, 0, 0, 0, -small});
  e.check();
}

TEST_CASE("norm neither overflows nor underflows") {
  Expectations e;
  const Value x = e.input({9e19, 1.2e20, 3e-30, -4e-30, 0, 0}), y = norm(reshape(x, {3, 2}), 1);
  e.add(y, {1.5e20, 5e-30, 0});
  e.add(grad(y, x), {0.6, 0.8, 0.6, -0.8, 0, 0});
  e.add(norm(e.input({3e200, 4e200}, f64)), {5e200}, 1e-14);
  e.add(real(norm(complex(e.input({9e19}), e.input({1.2e20})))), {1.5e20});
  e.add(norm(e.input({INFINITY, 1})), {INFINITY});
  e.add(norm(e.input({NAN, 1e30})), {NAN});
  e.check();
}

TEST_CASE("a squared norm has its curvature at 0") {
  Expectations e;
  for (const DType dtype : {f32, f16}) {
    for (const double first : {0, 2}) {
      const Value z = e.input({first, 0}, dtype), n = norm(z);
      for (const Value& y : {square(n), pow(n, 2), n * n, 0.5 * n * 2 * n}) {
        e.add(hessian(y, z), {2, 0, 0, 2});
        e.add(grad(y, n), {2 * first});
      }
    }
  }
  const Value z = e.input({0, 0}), k = e.input({3}), n = norm(z);
  e.add(hessian(sum(grad(k * n * n, k)), z), {2, 0, 0, 2});
  e.check();
}

TEST_CASE("variances and normalisations do not depend on a large mean") {
  Expectations e;
  // Float32 holds each of these numbers, but not their mean.
  const Value x = e.input({1.7e9, 1.7e9, 1.7e9 + 128}), zero = e.input({0});
  const double low = -std::sqrt(0.5), high = std::sqrt(2);
  e.add(var(x), {128 * 128 / 3.0});
  e.add(grad(var(x), x), {-128 / 3.0, -128 / 3.0, 256 / 3.0});
  e.add(group_norm(reshape(x, {1, 1, 3}), 1), {low, low, high});
  const BatchNormResult batch = batch_norm(reshape(x, {3, 1}), {}, {}, zero, zero, {.momentum = 1});
  e.add(batch.y, {low, low, high});
  e.add(batch.variance, {128 * 128 / 3.0});

  const Value equal = e.input(std::vector<double>(768, 1000.1));
  e.add(max(abs(group_norm(reshape(equal, {1, 4, 192}), 1))), {0});
  e.check();
}

}  // namespace
