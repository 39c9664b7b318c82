#include "models.h"

#include <cmath>
#include <numbers>
#include <utility>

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

/// A convolution without bias, and batch norm.
Value normed_conv(Layers p, const Value& x, int64_t stride) {
  const Value h = conv2d(x, p[0], {}, {.stride = stride, .padding = p[0].type().dim(2).value() / 2});
  const Shape channels{h.dim(1)};
  return batch_norm(h, x.graph().read(p[1]), x.graph().read(p[2]), zeros(x.graph(), channels, x.dtype()),
                    ones(x.graph(), channels, x.dtype()), {.training = true})
      .y;
}

Value unet_block(Layers p, Value x) {
  for (const size_t k : {0, 4}) x = silu(group_norm(conv2d(x, p[k], p[k + 1], {.padding = 1}), 4, p[k + 2], p[k + 3]));
  return x;
}

/// Turns the two halves of each head by angles that grow with time.
Value rotated(const Value& x) {
  const Graph graph = x.graph();
  const Value angles =
      unsqueeze(arange(graph, x.dim(2), x.dtype()), {1}) * exp(arange(graph, 32, x.dtype()) * (-std::log(1e4) / 32));
  const Values halves = split(x, {32, 32}, -1);
  return concat({halves[0] * cos(angles) - halves[1] * sin(angles), halves[1] * cos(angles) + halves[0] * sin(angles)},
                -1);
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

Value resnet(const Parameters& p, const Value& x, const Value& y) {
  Layers rest(p);
  const auto layer = [&](const Value& h, int64_t stride) {
    return normed_conv(std::exchange(rest, rest.subspan(3)), h, stride);
  };
  Value h = relu(layer(x, 1));
  for (const int64_t stride : {1, 2, 2}) {
    const Value change = layer(relu(layer(h, stride)), 1);
    h = relu(change + (stride == 1 ? h : layer(h, stride)));
  }
  return cross_entropy(linear(mean(h, {2, 3}), rest[0], rest[1]), y);
}

Value unet(const Parameters& p, const Value& x, const Value& y) {
  const auto block = [&](size_t k, const Value& h) { return unet_block(Layers(p).subspan(8 * k), h); };
  const auto merged = [](const Value& coarse, const Value& fine) {
    return concat({interpolate(coarse, {fine.dim(2), fine.dim(3)}, {.mode = Interpolation::bilinear}), fine}, 1);
  };
  const Value top = block(0, x), middle = block(1, avg_pool2d(top, 2)), bottom = block(2, avg_pool2d(middle, 2));
  return mse_loss(conv2d(block(4, merged(block(3, merged(bottom, middle)), top)), p[40], p[41]), y);
}

Value llama(const Parameters& p, const Value& x, const Value& y) {
  const Value normed = rms_norm(x, p[0]);
  const auto heads = [&](const Parameter& weight) {
    return transpose(reshape(linear(normed, weight), {1, 512, 4, 64}), {0, 2, 1, 3});
  };
  const Value mixed = attention(rotated(heads(p[1])), rotated(heads(p[2])), heads(p[3]), {.causal = true});
  const Value h = x + linear(reshape(transpose(mixed, {0, 2, 1, 3}), x.shape()), p[4]), inner = rms_norm(h, p[5]);
  return mse_loss(h + linear(silu(linear(inner, p[6])) * linear(inner, p[7]), p[8]), y);
}

Value gnn(const Parameters& p, const Value& x, const Value& edges) {
  const Value senders = select(edges, 0, 0), receivers = select(edges, 0, 1);
  Value h = relu(linear(x, p[0], p[1]));
  for (size_t k = 2; k < 17; k += 5) {
    const Value messages = relu(gather(linear(h, p[k], p[k + 1]), senders) + gather(linear(h, p[k + 2]), receivers));
    h += tanh(linear(index_add(zeros_like(h), receivers, messages) / 8, p[k + 3], p[k + 4]));
  }
  return mse_loss(linear(h, p[17], p[18]), x);
}

Value gmm(const Parameters& p, const Value& points, const Value& weights) {
  const Graph graph = points.graph();
  const Value log_scales = graph.read(p[1]), z = (unsqueeze(points, {1}) - p[0]) * exp(-log_scales);
  const Value log_densities = log_softmax(graph.read(p[2])) - sum(log_scales, 1) - 0.5 * sum(square(z), 2);
  return -mean((1 + weights) * logsumexp(log_densities, 1));
}

}  // namespace weft::bench
