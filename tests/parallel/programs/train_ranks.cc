// Plays one scenario on each rank of an MPI job. The first rank prints a number a line.

#include <algorithm>
#include <cstdio>
#include <iostream>

#include <weft/weft.h>

using namespace weft;

namespace {

void print(const nn::Ranks& ranks, double number) {
  if (ranks.is_first()) std::printf("%.9g\n", number);
}

/// The weights fill several buckets, of two dtypes. Only the first rank's seed may count.
void losses(const nn::Ranks& ranks, int64_t rows) {
  const Rng rng(ranks.rank());
  const nn::Conv2d convolution(1, 4, 3, rng);
  const nn::Linear wide(144, 1100, rng), hidden(1100, 1000, rng), head(1000, 3, rng);
  const Parameter temperature(Tensor::full(f64, {}, 1 + ranks.rank()));
  Parameters weights = parameters(convolution, wide, hidden, head);
  weights.push_back(temperature);
  const optim::SGD sgd(weights, {.lr = 0.05, .momentum = 0.9}, {.clip_norm = 1});

  const Graph graph;
  const Value x = graph.input("x", f32, {"batch", 1, 8, 8}), labels = graph.input("labels", i64, {"batch"});
  const Value logits = head(tanh(hidden(tanh(wide(flatten(tanh(convolution(x)), 1))))));
  nn::DataParallel step(ranks, {x, labels}, cross_entropy(logits * cast(graph.read(temperature), f32), labels), sgd);

  const Rng data(7);
  nn::Batches batches({data.normal({rows, 1, 8, 8}), data.integers({rows}, 0, 3)}, {.size = 16});
  while (batches.epoch() < 3) print(ranks, step(batches.next()));
}

/// Trains on batches of 7, 4 and 2 rows with each of many losses, and prints the losses and the sum of each state.
void kinds(const nn::Ranks& ranks) {
  const Rng rng(3), data(7);
  const nn::Linear first(4, 4, rng, {.dtype = f64}), head(4, 3, rng, {.dtype = f64}), unused(4, 3, rng);
  const nn::BatchNorm norm(4, {.dtype = f64});
  const nn::Dropout drop(0.3, rng);
  const nn::GRU gru(2, 4, rng, {.batch_first = true, .dtype = f64});
  const nn::MultiheadAttention attend(4, 2, rng, {.dtype = f64});
  const nn::Checkpoint all{{"first", first}, {"head", head}, {"unused", unused},
                           {"norm", norm},   {"gru", gru},   {"attend", attend}};
  const optim::AdamW adam(parameters(first, head, unused, norm, gru, attend), {.lr = 0.02, .epsilon = 1e-3});

  const Graph graph;
  const Value x = graph.input("x", f64, {"batch", "time", 2}), y = graph.input("y", i64, {"rows"});
  const Value h = tanh(first(reshape(x, {x.dim(0), 4}))), logits = head(h), place = arange(graph, x.dim(0));
  const Value weights = gather(graph.constant(Tensor::from<double>({1, 5, 0.25})), maximum(y, 0)) * cast(y >= 0, f64);
  const auto step = [&](const Values& state, const Values& slices) {
    return ScanResult{{tanh(first(state[0]) + sum(slices[0], 1, true))}, {}};
  };
  const auto centring = [&](const Values& state, const Values&) {
    return ScanResult{{tanh(first(state[0]) - mean(state[0], 0))}, {}};
  };
  const Values losses{
      cross_entropy(logits, y),
      cross_entropy(logits, y, {.reduction = LossReduction::sum, .label_smoothing = 0.1}),
      sum(weights * cross_entropy(logits, y, {.reduction = LossReduction::none})) / sum(weights),
      cross_entropy(head(norm(tanh(first(norm(h))))), y),
      cross_entropy(head(drop(h) + random_normal(graph, rng, {4}, f64)), y),
      cross_entropy(head(select(gru(x).output, 1, -1)), y),
      cross_entropy(head(scan({h}, transpose(x, {1, 0, 2}), step).state[0]), y),
      cross_entropy(head(scan({h}, transpose(x, {1, 0, 2}), centring).state[0]), y),
      cross_entropy(matmul(h, first(h), {.transpose_y = true}), place),
      cross_entropy(head(attend(h)), y),
      cross_entropy(head(cumsum(h, 0) + flip(h, {0}) + softmax(h, 0) + gather(h, place * 0)), y),
      mean(square(slice(h, 1, h.dim(0)) - slice(h, 0, -1))) + max(h) + sum(var(h, 0)) + logsumexp(logits) +
          weft::norm(h - h),
      sum(square(sum(reshape(transpose(h, {1, 0}), {x.dim(0), 4}), 0))),
      mean(square(grad(sum(square(norm(h)) * h), x))),
      cast(mean(cast(h, f16)), f64) + sum(stop_gradient(matmul(h, h, {.transpose_y = true}))) * mean(h)};
  // Ranks after the first get only ignored labels, or no row.
  const std::vector<std::vector<int64_t>> batches{{0, 2, 1, -100, 1, 0, 2}, {0, 1, -100, -100}, {2, -100}};
  for (const Value& loss : losses) {
    nn::DataParallel train(ranks, {x, y}, loss, adam);
    for (const std::vector<int64_t>& labels : batches) {
      const int64_t rows = std::ssize(labels);
      Tensor targets(i64, {rows});
      std::ranges::copy(labels, targets.data<int64_t>().begin());
      print(ranks, train({data.normal({rows, 2, 2}, 0, 1, f64), targets}));
    }
  }
  for (const auto& [name, parameter] : all.state())
    print(ranks, evaluate(sum(cast(graph.read(parameter), f64))).item<double>());
}

/// The last rank has enough after one step.
void desertion(const nn::Ranks& ranks) {
  const Parameter weight(Tensor::full(f32, {}, 1));
  const Value x = Graph().input("x", f32, {"batch"});
  nn::DataParallel step(ranks, {x}, mean(x * weight), optim::SGD({weight}));
  step({Tensor(f32, {4})});
  if (ranks.rank() < ranks.size() - 1) step({Tensor(f32, {4})});
}

/// The last rank meets an index that is out of range.
void failure(const nn::Ranks& ranks) {
  const Parameter table(Tensor::from<float>({1, 2}));
  const Value ids = Graph().input("ids", i64, {"batch"});
  nn::DataParallel step(ranks, {ids}, mean(gather(table, ids)), optim::SGD({table}, {.lr = 1}));
  try {
    step({Tensor::from<int64_t>({0, 5})});
  } catch (const Error& error) {
    std::cerr << detail::message("rank {}: {}\n", ranks.rank(), error.what());
  }
  print(ranks, step({Tensor::from<int64_t>({0, 1})}));
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const nn::Ranks ranks = nn::Ranks::of_mpi();
    const std::string scenario = argc > 1 ? argv[1] : "";
    if (scenario == "losses" && argc == 3) losses(ranks, std::stoll(argv[2]));
    if (scenario == "kinds") kinds(ranks);
    if (scenario == "desertion") desertion(ranks);
    if (scenario == "failure") failure(ranks);
    if (scenario == "mismatch") ranks.broadcast({Parameter(Tensor(f32, {1 + ranks.rank()}))});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
