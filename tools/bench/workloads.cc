#include "workloads.h"

#include <cmath>
#include <map>

#include "models.h"

namespace weft::bench {
namespace {

/// A parameter and its fan-in, 0 for all ones; or an input and its classes, 0 for floats.
struct Spec {
  Sizes sizes;
  int64_t number;
};
using Specs = std::vector<Spec>;

Specs operator+(Specs a, const Specs& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Specs layers(const Sizes& widths) {
  Specs specs;
  for (size_t k = 1; k < widths.size(); ++k) {
    specs = specs + Specs{{{widths[k], widths[k - 1]}, widths[k - 1]}, {{widths[k]}, widths[k - 1]}};
  }
  return specs;
}

Specs conv(int64_t in, int64_t out, int64_t k) { return {{{out, in, k, k}, in * k * k}, {{out}, in * k * k}}; }

Specs norm(int64_t width) { return {{{width}, 0}, {{width}, width}}; }
Specs matrix(int64_t in, int64_t out) { return {{{out, in}, in}}; }

Specs gpt_parameters() {
  const Specs block = norm(128) + layers({128, 384}) + layers({128, 128}) + norm(128) + layers({128, 512, 128});
  return Specs{{{256, 128}, 128}, {{64, 128}, 128}} + block + block + block + block + norm(128) + layers({128, 256});
}

Specs resnet_parameters() {
  const auto layer = [](int64_t in, int64_t out, int64_t k) { return Specs{conv(in, out, k)[0]} + norm(out); };
  const auto halving = [&](int64_t in) {
    return layer(in, 2 * in, 3) + layer(2 * in, 2 * in, 3) + layer(in, 2 * in, 1);
  };
  return layer(3, 16, 3) + layer(16, 16, 3) + layer(16, 16, 3) + halving(16) + halving(32) + layers({64, 10});
}

Specs unet_parameters() {
  const auto block = [](int64_t in, int64_t out) {
    return conv(in, out, 3) + norm(out) + conv(out, out, 3) + norm(out);
  };
  return block(3, 16) + block(16, 32) + block(32, 64) + block(96, 32) + block(48, 16) + conv(16, 3, 1);
}

Specs llama_parameters() {
  const Specs scale{{{256}, 0}}, square = matrix(256, 256);
  return scale + square + square + square + square + scale + matrix(256, 704) + matrix(256, 704) + matrix(704, 256);
}

Specs gnn_parameters() {
  const Specs round = layers({64, 64}) + matrix(64, 64) + layers({64, 64});
  return layers({16, 64}) + round + round + round + layers({64, 16});
}

/// `offset + scale * u`, where u in [0, 1) is the top 24 bits of SplitMix64's output.
Tensor drawn(const Sizes& sizes, uint64_t seed, double offset, double scale, DType dtype) {
  Tensor tensor(f64, sizes);
  uint64_t position = seed << 32;
  for (double& element : tensor.data<double>()) {
    uint64_t z = ++position * 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    element = offset + scale * static_cast<double>((z ^ (z >> 31)) >> 40) * 0x1p-24;
  }
  return tensor.to(dtype);
}

}  // namespace

std::vector<std::string> workload_names() {
  return {"policy", "mlp", "pinn", "cnn", "espcn", "lstm", "gpt", "resnet", "unet", "llama", "gnn", "gmm"};
}

Workload make_workload(const std::string& name, DType dtype) {
  struct Row {
    decltype(Workload::loss) loss;
    Specs parameters, inputs;
  };
  const std::map<std::string, Row> table{
      {"policy", {policy, layers({16, 64, 64, 4}), {{{32, 16}, 0}, {{32, 4}, 0}}}},
      {"mlp", {mlp, layers({784, 256, 128, 10}), {{{128, 784}, 0}, {{128}, 10}}}},
      {"pinn", {pinn, layers({2, 32, 32, 32, 32, 1}), {{{1024, 1}, 0}, {{1024, 1}, 0}}}},
      {"cnn", {cnn, conv(1, 32, 3) + conv(32, 64, 3) + layers({3136, 128, 10}), {{{64, 1, 28, 28}, 0}, {{64}, 10}}}},
      {"espcn", {espcn, conv(1, 64, 5) + conv(64, 32, 3) + conv(32, 9, 3), {{{16, 1, 32, 32}, 0}, {{16, 84, 84}, 0}}}},
      {"lstm",
       {lstm,
        Specs{{{512, 32}, 128}, {{512, 128}, 128}, {{512}, 128}} + layers({128, 10}),
        {{{64, 32, 32}, 0}, {{32}, 10}}}},
      {"gpt", {gpt, gpt_parameters(), {{{16, 64}, 256}, {{16, 64}, 256}}}},
      {"resnet", {resnet, resnet_parameters(), {{{32, 3, 32, 32}, 0}, {{32}, 10}}}},
      {"unet", {unet, unet_parameters(), {{{8, 3, 32, 32}, 0}, {{8, 3, 32, 32}, 0}}}},
      {"llama", {llama, llama_parameters(), {{{1, 512, 256}, 0}, {{1, 512, 256}, 0}}}},
      {"gnn", {gnn, gnn_parameters(), {{{2048, 16}, 0}, {{2, 16384}, 2048}}}},
      {"gmm", {gmm, {{{32, 3}, 1}, {{32, 3}, 4}, {{32}, 4}}, {{{20000, 3}, 0}, {{20000}, 0}}}}};

  const Row& row = table.at(name);
  Workload workload{{}, {}, row.loss};
  for (const auto& [sizes, fan_in] : row.parameters) {
    const double bound = 1 / std::sqrt(static_cast<double>(fan_in));
    workload.parameters.emplace_back(fan_in == 0 ? Tensor::full(dtype, sizes, 1)
                                                 : drawn(sizes, workload.parameters.size(), -bound, 2 * bound, dtype));
  }
  for (const auto& [sizes, classes] : row.inputs) {
    const uint64_t seed = 1000 + workload.batch.size();
    workload.batch.push_back(classes == 0 ? drawn(sizes, seed, -1, 2, dtype)
                                          : drawn(sizes, seed, 0, static_cast<double>(classes), i64));
  }
  return workload;
}

Program Workload::compile_step(CompileOptions options, bool mixed_precision) const {
  const Graph graph;
  const nn::MixedPrecision precision(graph, mixed_precision);
  const Value x = graph.input("x", batch[0].dtype(), batch[0].type().shape);
  const Value y = graph.input("y", batch[1].dtype(), batch[1].type().shape);
  const Value value = loss(parameters, x, y);
  options.updates = optim::Adam(parameters).minimize(value);
  return compile({x, y}, {value}, options);
}

}  // namespace weft::bench
