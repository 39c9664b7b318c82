// Plays one scenario on each rank of an MPI job. The first rank prints a number a line.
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

/// The loss is the mean of a random number for each rank's one row. Then every rank draws on the host.
void draws(const nn::Ranks& ranks) {
  const Rng rng(3);
  const Parameter weight(Tensor::full(f32, {}, 1));
  const Value x = Graph().input("x", f32, {"batch"});
  const Value loss = mean(x * random_uniform(x.graph(), rng, x.shape()) * weight);
  nn::DataParallel step(ranks, {x}, loss, optim::SGD({weight}));
  print(ranks, step({Tensor::full(f32, {ranks.size()}, 1)}));

  const auto own = rng.uniform({}).item<float>();
  const Parameter first(Tensor::full(f32, {}, own));
  ranks.broadcast({first});
  require(first.value().item<float>() == own, "the generators have drifted apart");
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
    if (scenario == "draws") draws(ranks);
    if (scenario == "failure") failure(ranks);
    if (scenario == "mismatch") ranks.broadcast({Parameter(Tensor(f32, {1 + ranks.rank()}))});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
