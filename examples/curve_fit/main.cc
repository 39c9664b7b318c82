// Fits a*exp(-b*x) + c*exp(-d*x) + e to points, by the method of Levenberg and Marquardt.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <set>

#include <weft/weft.h>

#include "common/command_line.h"
#include "points.h"

using namespace weft;
using example::Points;

namespace {

constexpr int64_t unknowns = 5, max_iterations = 2000;

Value model(const Value& parameters, const Value& x) {
  const Values p = split(parameters, Shape(unknowns, 1));
  return p[0] * exp(-p[1] * x) + p[2] * exp(-p[3] * x) + p[4];
}

Points generated_points() {
  const Graph g;
  const Value x = linspace(g, 0, 10, 1000, f64), truth = g.constant(Tensor::from<double>({2.5, 1.7, 1.2, 0.3, 0.4}));
  const Value y = model(truth, x) + 1e-3 * random_normal(g, Rng(0), x.shape(), f64);
  return {evaluate(x).to_vector<double>(), evaluate(y).to_vector<double>()};
}

/// The points in units where x goes from 0 to 1 and y is at most 1, so that the fit does not depend on the file's.
struct Problem {
  Graph graph;
  Value x, y;
  double x_start, x_unit, y_unit = std::numeric_limits<double>::min();

  explicit Problem(const Points& points)
      : x_start(std::ranges::min(points.x)), x_unit(std::ranges::max(points.x) - x_start) {
    for (const double number : points.y) y_unit = std::max(y_unit, std::abs(number));
    x = (graph.constant(Tensor::from(points.x)) - x_start) / x_unit;
    y = graph.constant(Tensor::from(points.y)) / y_unit;
  }

  Value in_file_units(const Value& parameters) const {
    const Values p = split(parameters, Shape(unknowns, 1));
    const Value b = p[1] / x_unit, d = p[3] / x_unit;
    return concat({y_unit * p[0] * exp(b * x_start), b, y_unit * p[2] * exp(d * x_start), d, y_unit * p[4]});
  }
};

/// The step s that makes `matmul(columns, s)` close to `target`, shortened by `damping`.
Value least_squares(const Value& columns, const Value& target, const Operand& damping) {
  const Value gram = matmul(columns, columns, {.transpose_x = true});
  return solve(gram + eye(gram.graph(), gram.dim(0), f64) * (gram + 1e-30) * damping, matmul(target, columns));
}

/// Tries pairs of rates. For each, the best a, c and e follow from a linear fit.
Tensor first_guess(const Problem& problem) {
  std::vector<double> rates{-8, -3, -1}, pairs;
  for (int k = -4; k <= 18; ++k) rates.push_back(std::pow(1.5, k));
  for (size_t fast = 0; fast < rates.size(); ++fast) {
    for (size_t slow = 0; slow < fast; ++slow) pairs.insert(pairs.end(), {rates[fast], rates[slow], 0});
  }
  const auto try_pair = [&](const Values& /*state*/, const Values& pair) {
    const Value basis = exp(-unsqueeze(problem.x, {1}) * pair[0]), weights = least_squares(basis, problem.y, 1e-12);
    const Value parameters = slice(flatten(stack({weights, pair[0]}, 1)), 0, unknowns);
    return ScanResult{.outputs = {parameters, sum(square(matmul(basis, weights) - problem.y))}};
  };
  const Value all = reshape(problem.graph.constant(Tensor::from(pairs)), {-1, 3});
  const Values tried = scan({}, all, try_pair).outputs;
  return evaluate(gather(tried[0], argmin(tried[1], 0)));
}

Tensor refined(const Problem& problem, Tensor parameters) {
  const Value p = problem.graph.input("parameters", f64, {unknowns}), lambda = problem.graph.input("damping", f64, {});
  const Value residuals = model(p, problem.x) - problem.y;
  const Value trial = p - least_squares(jacobian(residuals, p), residuals, lambda);
  const Value gain = 1 - sum(square(model(trial, problem.x) - problem.y)) / sum(square(residuals));
  Program attempt = compile({p, lambda}, {trial, gain});

  // When even the shortest steps gain nothing, it has converged.
  double damping = 1e-3;
  for (int64_t done = 0; done < max_iterations && damping < 1e10; ++done) {
    const std::vector<Tensor> results = attempt(parameters, Tensor::full(f64, {}, damping));
    const bool is_better = results[1].item<double>() > 1e-14;
    if (is_better) parameters = results[0];
    damping = is_better ? std::max(damping / 3, 1e-14) : damping * 4;
  }
  if (damping < 1e10) std::fputs("warning: the fit has not converged; the model may not suit the points\n", stderr);
  return parameters;
}

/// For residuals of this deviation, the parameters' covariance is deviation^2 * inverse(J^T J).
Tensor standard_errors(const Value& residuals, const Value& reported, const Value& p) {
  const Value j = jacobian(residuals, p), variance = sum(square(residuals)) / (residuals.dim(0) - unknowns);
  const Value factor =
      triangular_solve(cholesky(matmul(j, j, {.transpose_x = true})), transpose(jacobian(reported, p)));
  try {
    return evaluate(sqrt(variance) * norm(factor, 0));
  } catch (const Error&) {
    return Tensor::full(f64, {unknowns}, INFINITY);  // The points do not tell the parameters apart.
  }
}

void fit(const Points& points) {
  const int64_t distinct = std::ssize(std::set(points.x.begin(), points.x.end()));
  require(distinct > unknowns, "a fit of {} parameters needs more different x than {}", unknowns, distinct);
  const Problem problem(points);
  const Value p = problem.graph.constant(refined(problem, first_guess(problem)));
  const Value residuals = model(p, problem.x) - problem.y, reported = problem.in_file_units(p);
  const Tensor values = evaluate(reported), errors = standard_errors(residuals, reported, p);

  std::printf("y = a*exp(-b*x) + c*exp(-d*x) + e, fitted to %zu points\n", points.x.size());
  for (int k = 0; k < unknowns; ++k) {
    std::printf("%c = %.8g +- %.2g\n", 'a' + k, values.at(k).as<double>(), errors.at(k).as<double>());
  }
  std::printf("rms residual: %.1e\n", problem.y_unit * evaluate(sqrt(mean(square(residuals)))).item<double>());
}

}  // namespace

int main(int argc, char** argv) {
  std::string file;
  return example::run(argc, argv, "Fits a*exp(-b*x) + c*exp(-d*x) + e to points",
                      {{"file", &file, "Text with a column of x and one of y. By default, points are generated"}},
                      [&] { fit(file.empty() ? generated_points() : example::read_points(file)); });
}
