#include "models.h"

#include <numbers>

namespace weft::bench {
namespace {

using Layers = std::span<const Parameter>;

Value dense(Layers p, Value x, Value (*activation)(const Located&)) {
  for (; p.size() > 2; p = p.subspan(2)) x = activation(linear(x, p[0], p[1]));
  return linear(x, p[0], p[1]);
}

Value transformer_block(Layers p, Value x) {
  const Dim batch = x.dim(0), time = x.dim(1);
  const Value qkv = linear(layer_norm(x, p[0], p[1]), p[2], p[3]);
  const Value parts = transpose(reshape(qkv, {batch, time, 3, 4, 32}), {2, 0, 3, 1, 4});
  const Value heads = attention(select(parts, 0, 0), select(parts, 0, 1), select(parts, 0, 2), {.causal = true});
  x += linear(reshape(transpose(heads, {0, 2, 1, 3}), x.shape()), p[4], p[5]);
  const auto activation = [](const Located& h) { return gelu(h, {.approximate = true}); };
  return x + dense(p.subspan(8, 4), layer_norm(x, p[6], p[7]), activation);
}

}  // namespace

Value policy(const Parameters& p, const Value& x, const Value& y) { return mse_loss(dense(p, x, tanh), y); }

Value mlp(const Parameters& p, const Value& x, const Value& y) { return cross_entropy(dense(p, x, relu), y); }

Value pinn(const Parameters& p, const Value& x, const Value& t) {
  const Value u = dense(p, concat({x, t}, 1), tanh);
  const Values slopes = grad(sum(u), {x, t});
  const Value residual = slopes[1] + u * slopes[0] - 0.1 * grad(sum(slopes[0]), x);
  return mean(square(residual)) + mean(square(u + sin(std::numbers::pi * x)));
}

Value cnn(const Parameters& p, const Value& x, const Value& y) {
  Value h = max_pool2d(relu(conv2d(x, p[0], p[1], {.padding = 1})), 2);
  h = max_pool2d(relu(conv2d(h, p[2], p[3], {.padding = 1})), 2);
  return cross_entropy(dense(Layers(p).subspan(4), flatten(h, 1), relu), y);
}

Value espcn(const Parameters& p, const Value& x, const Value& y) {
  Value h = tanh(conv2d(x, p[0], p[1], {.padding = 2}));
  h = tanh(conv2d(h, p[2], p[3], {.padding = 1}));
  h = pixel_shuffle(conv2d(h, p[4], p[5], {.padding = 1}), 3);
  const Value centre = slice(h, {.axes = {2, 3}, .starts = {6, 6}, .ends = {-6, -6}});
  return mean(square(flatten(squeeze(centre, {1}) - y, 1)));
}

Value lstm(const Parameters& p, const Value& x, const Value& y) {
  const Dim width = p[1].type().dim(1);
  Value h = zeros(x.graph(), {x.dim(1), width}, x.dtype()), c = h;
  for (int64_t t = 0; t < x.dim(0).value(); ++t) {
    const Values gates = split(linear(select(x, 0, t), p[0], p[2]) + linear(h, p[1]), Shape(4, width), 1);
    c = sigmoid(gates[1]) * c + sigmoid(gates[0]) * tanh(gates[2]);
    h = sigmoid(gates[3]) * tanh(c);
  }
  return cross_entropy(linear(h, p[3], p[4]), y);
}

Value gpt(const Parameters& p, const Value& tokens, const Value& y) {
  Value x = embedding(tokens, p[0]) + p[1];
  for (size_t k = 2; k < 50; k += 12) x = transformer_block(Layers(p).subspan(k), x);
  return cross_entropy(linear(layer_norm(x, p[50], p[51]), p[52], p[53]), y);
}

}  // namespace weft::bench
