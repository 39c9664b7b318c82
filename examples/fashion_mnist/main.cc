// Trains a classifier of clothes on Fashion-MNIST. Under mpirun, the processes share each batch.
#include <cstdio>

#include <weft/weft.h>

#include "common/command_line.h"
#include "common/fashion_mnist.h"

using namespace weft;

namespace {

struct Options {
  std::string model = "mlp", backend = Backend::automatic, precision = "float32", checkpoint;
  std::string data = example::fashion_mnist_folder;
  int64_t epochs = 0, seed = 0;
};

Value flattened(const Located& x) { return flatten(x, 1); }
Value pooled(const Located& x) { return max_pool2d(x, 2); }

nn::Sequential mlp(const Rng& rng) {
  return {flattened, nn::Linear(784, 256, rng), relu, nn::Linear(256, 128, rng), relu, nn::Linear(128, 10, rng)};
}

nn::Sequential cnn(const Rng& rng) {
  const nn::Conv2d first(1, 32, 3, rng, {.padding = 1}), second(32, 64, 3, rng, {.padding = 1});
  const nn::Linear hidden(3136, 128, rng), head(128, 10, rng);
  return {first, relu, pooled, second, relu, pooled, flattened, hidden, relu, head};
}

void train(const Options& options) {
#ifdef WITH_MPI
  const nn::Ranks ranks = nn::Ranks::of_mpi();
#else
  const nn::Ranks ranks;
#endif
  const example::LabelledImages training = example::read_fashion_mnist(options.data, "train");
  const example::LabelledImages test = example::read_fashion_mnist(options.data, "t10k");
  const int64_t epochs = options.epochs > 0 ? options.epochs : options.model == "mlp" ? 8 : 3;
  const auto seed = static_cast<uint64_t>(options.seed);
  nn::Batches batches({training.images, training.labels}, {.size = 128, .seed = seed});

  const Rng rng(seed);
  const nn::Sequential model = options.model == "mlp" ? mlp(rng) : cnn(rng);
  const optim::Adam adam(model.parameters(), {.lr = 2e-3},
                         {.schedule = optim::linear_decay(epochs * batches.per_epoch())});

  const Graph graph;
  const nn::MixedPrecision precision(graph, options.precision == "mixed");
  const Value pixels = graph.input("pixels", u8, {"batch", 1, 28, 28}), labels = graph.input("labels", i64, {"batch"});
  const Value logits = model(cast(pixels, f32) / 255), loss = cross_entropy(logits, labels);
  const Value hits = sum(cast(argmax(logits, -1) == labels, f32));
  nn::DataParallel step(ranks, {pixels, labels}, loss, adam, {.backend = options.backend});
  Program count_hits = compile({pixels, labels}, {hits}, {.backend = options.backend});

  const nn::Checkpoint checkpoint{{"model", model}, {"optimizer", adam}, {"data", batches}, {"rng", rng}};
  const bool saves = ranks.is_first() && !options.checkpoint.empty();
  if (saves && checkpoint.resume(options.checkpoint)) std::printf("resuming after epoch %ld\n", batches.epoch());
  ranks.broadcast(checkpoint.state());
  while (batches.epoch() < epochs) {
    nn::Progress progress("epoch " + std::to_string(batches.epoch() + 1), batches.per_epoch(),
                          ranks.is_first() ? stdout : nullptr);
    for (const std::vector<Tensor>& batch : batches) progress.advance(step(batch));
    if (saves) checkpoint.save(options.checkpoint);
  }
  if (!ranks.is_first()) return;

  double correct = 0;
  for (const std::vector<Tensor>& batch : nn::Batches({test.images, test.labels}, {.size = 128, .shuffle = false})) {
    correct += count_hits(batch)[0].item<double>();
  }
  std::printf("test accuracy: %.4f\n", correct / static_cast<double>(test.labels.count()));
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  return example::run(argc, argv, "Trains a classifier on Fashion-MNIST",
                      {{"--model", &options.model, "The network", {"mlp", "cnn"}},
                       {"--backend", &options.backend, "The backend to run on; see `weft devices`"},
                       {"--precision", &options.precision, "mixed takes products in bfloat16", {"float32", "mixed"}},
                       {"--epochs", &options.epochs, "Passes over the data; 0 means 8 for mlp and 3 for cnn"},
                       {"--seed", &options.seed, "For the first weights and the order of the batches"},
                       {"--checkpoint", &options.checkpoint, "A file to save after each epoch, and to resume from"},
                       {"--data", &options.data, "The folder of the four IDX files"}},
                      [&] { train(options); });
}
