#include "dynamics.h"

#include <cmath>
#include <map>
#include <numbers>

#include "reprojection.h"

namespace weft::bench {
namespace {

Tensor wave(const Sizes& sizes, double scale, double offset = 0, DType dtype = f64) {
  Tensor tensor(dtype, sizes);
  for (int64_t i = 0; i < tensor.count(); ++i) tensor.set(i, offset + scale * std::sin(1.0 + static_cast<double>(i)));
  return tensor;
}

Value rk4(Value (*f)(const Value&, const Value&), const Value& x, const Value& u) {
  constexpr double h = 0.02;
  const Value k1 = f(x, u), k2 = f(x + h / 2 * k1, u), k3 = f(x + h / 2 * k2, u), k4 = f(x + h * k3, u);
  return x + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4);
}

Value cartpole(const Value& x, const Value& u) {
  constexpr double cart = 1, pole = 0.1, length = 0.5, gravity = 9.81;
  const Value angle = select(x, 0, 1), s = sin(angle), c = cos(angle), spin = select(x, 0, 3);
  const Value push = (select(u, 0, 0) + pole * length * spin * spin * s) / (cart + pole);
  const Value turn = (gravity * s - c * push) / (length * (4.0 / 3 - pole / (cart + pole) * c * c));
  return stack({select(x, 0, 2), spin, push - pole * length / (cart + pole) * turn * c, turn});
}

/// The state is the position, the attitude as a quaternion, the velocity and the rates of turn.
Value quadrotor(const Value& state, const Value& thrusts) {
  const std::vector<TracedScalar> x = scalars_of(state), u = scalars_of(thrusts);
  const TracedScalar &a = x[3], &b = x[4], &c = x[5], &d = x[6], &p = x[10], &q = x[11], &r = x[12];
  const TracedScalar lift = (u[0] + u[1] + u[2] + u[3]) / 1.2;
  return vector_of(std::array{x[7], x[8], x[9], -0.5 * (b * p + c * q + d * r), 0.5 * (a * p + c * r - d * q),
                              0.5 * (a * q - b * r + d * p), 0.5 * (a * r + b * q - c * p), 2 * (b * d + a * c) * lift,
                              2 * (c * d - a * b) * lift, (1 - 2 * (b * b + c * c)) * lift - 9.81,
                              17 * (u[1] - u[3]) - 0.8 * q * r, 17 * (u[2] - u[0]) + 0.8 * p * r,
                              1.5 * (u[0] - u[1] + u[2] - u[3])});
}

Values with_jacobians(const Value& y, const Values& wrt) {
  Values all = jacobian(y, wrt);
  all.insert(all.begin(), y);
  return all;
}

Values rollout(const Values& v) {
  const Value cost = sum(scan(v[0], v[1], [](const Values& state, const Values& u) {
                           const Value next = rk4(cartpole, state[0], u[0]);
                           return ScanResult{{next}, {sum(square(next)) + 0.1 * sum(square(u[0]))}};
                         }).outputs[0]);
  return {cost, grad(cost, v[1])};
}

Values kalman(const Values& v) {
  const Graph graph = v[0].graph();
  const Value i4 = eye(graph, 4, f64), i2 = eye(graph, 2, f64), h = slice(i4, 0, 2), speed = slice(i4, 2, 4),
              scales = exp(v[0]);
  const auto scale = [&](int64_t k) { return select(scales, 0, k); };
  const Value f = i4 + 0.1 * matmul(transpose(h) - scale(0) * transpose(speed), speed);
  const Value q = i4 * stack({scale(1), scale(1), scale(2), scale(2)}), r = scale(3) * i2;
  const auto step = [&](const Values& state, const Values& y) {
    const Value m = matmul(f, state[0]), p = matmul(matmul(f, state[1]), transpose(f)) + q, hp = matmul(h, p);
    const Value l = cholesky(matmul(hp, transpose(h)) + r);
    const Value z = triangular_solve(l, y[0] - matmul(h, m)), w = triangular_solve(l, hp);
    const Value term = -0.5 * sum(square(z)) - sum(log(sum(l * i2, 1))) - std::log(2 * std::numbers::pi);
    return ScanResult{{m + matmul(transpose(w), z), p - matmul(transpose(w), w)}, {term}};
  };
  const Value likelihood = sum(scan({zeros(graph, {4}, f64), i4}, v[1], step).outputs[0]);
  return {likelihood, grad(likelihood, v[0])};
}

Values reprojection(const Values& v) {
  std::array<TracedScalar, 2> residual;
  Reprojection{0.3, -0.2}(scalars_of(v[0]).data(), scalars_of(v[1]).data(), residual.data());
  return with_jacobians(vector_of(residual), v);
}

Values network(const Sizes& widths, Value x) {
  for (size_t k = 1; k < widths.size(); ++k) {
    x = linear(k > 1 ? tanh(x) : x, Parameter(wave({widths[k], widths[k - 1]}, 0.3, 0, f32)),
               Parameter(wave({widths[k]}, 0.1, 0, f32)));
  }
  return {x};
}

}  // namespace

std::vector<std::string> dynamics_names() {
  return {"cartpole", "quadrotor", "rollout", "kalman", "reprojection", "row64", "row8"};
}

Dynamics make_dynamics(const std::string& name) {
  const std::map<std::string, std::pair<Values (*)(const Values&), std::vector<Tensor>>> table{
      {"cartpole",
       {[](const Values& v) { return with_jacobians(rk4(cartpole, v[0], v[1]), v); },
        {wave({4}, 0.5), wave({1}, 0.1, 1.2)}}},
      {"quadrotor",
       {[](const Values& v) { return with_jacobians(rk4(quadrotor, v[0], v[1]), v); },
        {wave({13}, 0.5), wave({4}, 0.5, 3)}}},
      {"rollout", {rollout, {wave({4}, 0.5), wave({50, 1}, 1)}}},
      {"kalman", {kalman, {wave({4}, 0.5, -1), wave({200, 2}, 1)}}},
      {"reprojection", {reprojection, {wave({9}, 0.5, 0.2), wave({3}, 1, 3)}}},
      {"row64",
       {[](const Values& v) {
          return network({16, 64, 64, 4}, v[0]);
        },
        {wave({1, 16}, 1, 0, f32)}}},
      {"row8",
       {[](const Values& v) {
          return network({4, 8, 8, 1}, v[0]);
        },
        {wave({1, 4}, 1, 0, f32)}}}};
  const auto& [model, point] = table.at(name);
  const Graph graph;
  Values inputs;
  for (const Tensor& tensor : point)
    inputs.push_back(graph.input("x" + std::to_string(inputs.size()), tensor.dtype(), tensor.type().shape));
  return {inputs, model(inputs), point};
}

double checksum(const std::vector<Tensor>& results) {
  double total = 0, place = 0;
  for (const Tensor& result : results) {
    for (int64_t i = 0; i < result.count(); ++i) total += result.at(i).as<double>() * std::cos(place++);
  }
  return total;
}

}  // namespace weft::bench
