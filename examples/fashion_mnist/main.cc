// Trains a classifier of clothes on Fashion-MNIST.
#include <chrono>
#include <cstdio>
#include <cstring>

#include <weft/weft.h>

#include "common/command_line.h"
#include "common/fashion_mnist.h"

using namespace weft;

namespace {

constexpr int64_t batch_size = 128;
constexpr double first_lr = 2e-3;

struct Options {
  std::string model = "mlp", backend = Backend::automatic, data = example::fashion_mnist_folder;
  int64_t epochs = 0, seed = 0;
};

struct Mlp {
  static constexpr int64_t epochs = 8;
  nn::Linear first, second, head;

  explicit Mlp(const Rng& rng) : first(784, 256, rng), second(256, 128, rng), head(128, 10, rng) {}
  Value operator()(const Value& x) const { return head(relu(second(relu(first(flatten(x, 1)))))); }
  Parameters parameters() const { return weft::parameters(first, second, head); }
};

struct Cnn {
  static constexpr int64_t epochs = 3;
  nn::Conv2d first, second;
  nn::Linear hidden, head;

  explicit Cnn(const Rng& rng)
      : first(1, 32, 3, rng, {.padding = 1}),
        second(32, 64, 3, rng, {.padding = 1}),
        hidden(3136, 128, rng),
        head(128, 10, rng) {}
  Value operator()(const Value& x) const {
    const Value features = max_pool2d(relu(second(max_pool2d(relu(first(x)), 2))), 2);
    return head(relu(hidden(flatten(features, 1))));
  }
  Parameters parameters() const { return weft::parameters(first, second, hidden, head); }
};

Tensor rows_of(const Tensor& table, std::span<const int64_t> rows) {
  Sizes sizes = table.sizes();
  const size_t row_bytes = table.bytes().size() / sizes[0];
  sizes[0] = std::ssize(rows);
  Tensor batch = Tensor::uninitialized(table.dtype(), sizes);
  for (size_t i = 0; i < rows.size(); ++i) {
    std::memcpy(&batch.bytes()[i * row_bytes], &table.bytes()[rows[i] * row_bytes], row_bytes);
  }
  return batch;
}

/// The mean of the program's result over shuffled batches, of which the last may be short.
double mean_over(Program& program, const example::LabelledImages& data, const Rng& rng,
                 const std::function<void(double share_done)>& before_batch = {}) {
  const Tensor order = rng.permutation(data.labels.count());
  double total = 0;
  for (int64_t start = 0; start < order.count(); start += batch_size) {
    if (before_batch) before_batch(static_cast<double>(start) / static_cast<double>(order.count()));
    const auto rows = order.data<int64_t>().subspan(start, std::min(batch_size, order.count() - start));
    total += program(rows_of(data.images, rows), rows_of(data.labels, rows))[0].item<double>() *
             static_cast<double>(rows.size());
  }
  return total / static_cast<double>(order.count());
}

template <class Model>
void train(const Options& options) {
  const example::LabelledImages training = example::read_fashion_mnist(options.data, "train");
  const example::LabelledImages test = example::read_fashion_mnist(options.data, "t10k");
  const Rng rng(options.seed);
  const Model model(rng);
  const optim::Adam adam(model.parameters());

  const Graph graph;
  const Value pixels = graph.input("pixels", u8, {"batch", 1, 28, 28}), labels = graph.input("labels", i64, {"batch"});
  const Value logits = model(cast(pixels, f32) / 255), loss = cross_entropy(logits, labels);
  const Value accuracy = mean(cast(argmax(logits, -1) == labels, f32));
  Program step = compile({pixels, labels}, {loss}, {.updates = adam.minimize(loss), .backend = options.backend});
  Program score = compile({pixels, labels}, {accuracy}, {.backend = options.backend});

  const int64_t epochs = options.epochs > 0 ? options.epochs : Model::epochs;
  const auto start = std::chrono::steady_clock::now();
  for (int64_t epoch = 0; epoch < epochs; ++epoch) {
    std::printf("epoch %ld/%ld ", epoch + 1, epochs);
    int dots = 0;
    const double mean_loss = mean_over(step, training, rng, [&](double share_done) {
      adam.set_lr(first_lr * (1 - (static_cast<double>(epoch) + share_done) / static_cast<double>(epochs)));
      for (; dots <= share_done * 20; ++dots) std::putchar('.');
      std::fflush(stdout);
    });
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::printf(" loss %.4f, %.1f s\n", mean_loss, elapsed.count());
  }
  std::printf("test accuracy: %.4f\n", mean_over(score, test, rng));
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  return example::run(argc, argv, "Trains a classifier on Fashion-MNIST",
                      {{"--model", &options.model, "The network", {"mlp", "cnn"}},
                       {"--backend", &options.backend, "The backend to run on; see `weft devices`"},
                       {"--epochs", &options.epochs, "Passes over the data; 0 means 8 for mlp and 3 for cnn"},
                       {"--seed", &options.seed, "For the first weights and the order of the batches"},
                       {"--data", &options.data, "The folder of the four IDX files"}},
                      [&] { options.model == "mlp" ? train<Mlp>(options) : train<Cnn>(options); });
}
