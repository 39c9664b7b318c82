#include "testing.h"

using namespace weft;
using namespace weft::testing;

namespace {

void check_tail(const Value& got, double expected) {
  CHECK(evaluate(got).item<double>() == doctest::Approx(expected).epsilon(1e-13).scale(0));
}

}  // namespace

TEST_CASE("log densities are right in their tails, as mpmath computes them") {
  using namespace log_density;
  const auto at = [graph = Graph()](double x) { return full(graph, {}, x, f64); };
  check_tail(normal(at(3), 1, 2), -2.1120857137646181);
  check_tail(log_normal(at(1e-300)), -237895.5583821629);
  check_tail(laplace(at(-3), 1, 2), -3.3862943611198906);
  check_tail(cauchy(at(1e200)), -922.17876708346767);
  check_tail(student_t(at(1e200), 3), -1840.8717386675238);
  check_tail(student_t(at(2), 1e15), -2.918938533204671);
  check_tail(exponential(at(3), 2), -5.3068528194400547);
  check_tail(log_density::gamma(at(1e-300), 0.5, 2), 345.16197259646213);
  check_tail(beta(at(1e-12), 2, 1e12), 26.631021115930048);
  check_tail(bernoulli(at(1), 50), -1.9287498479639178e-22);
  check_tail(binomial(at(3), 1e12, -27), -1.7782249379827274);
  check_tail(poisson(at(400), 2), -1725.2418257592633);
  check_tail(negative_binomial(at(5), 3, 1e14), -2.2944302994415025);
  check_tail(negative_binomial(at(1e9), 3, 0.5), -154150691.73421124);
  check_tail(dirichlet(stack({at(0.25), 0.75}), doubles({2, 3})), 0.52324814376454784);
  check_tail(multivariate_normal(stack({at(1), 2}), 0, doubles({2, 0, 1, 1}, {2, 2})), -3.7810242469692908);
  for (const Value& outside :
       {exponential(at(-1)), beta(at(2), 1, 1), binomial(at(3), 2, 0), negative_binomial(at(1), 0, 2)})
    CHECK(evaluate(outside).item<double>() == -INFINITY);
  for (const Value& certain : {poisson(at(0), 0), bernoulli(at(1), INFINITY), beta(at(1), 1, 1)})
    CHECK(std::abs(evaluate(certain).item<double>()) < 1e-15);
}

TEST_CASE("log densities have derivatives by all operands") {
  const Value p = Graph().input("p", f64, {3});
  const Value total = log_density::student_t(p[0], p[1], 0, p[2]) + log_density::negative_binomial(p[0], p[2], p[1]) +
                      log_density::beta(p[2], p[0], p[1]);
  for (const Tensor& point : {doubles({2, 2, 0.5}), doubles({3, 70, 0.2})})
    CHECK(gradcheck({p}, {total}, {point}, {.order = 2}));
}
