// Trains one model whose layers run on three backends, and prints the plan of a step.
#include <cstdio>

#include <weft/weft.h>

#include "common/command_line.h"
#include "common/fashion_mnist.h"

using namespace weft;

namespace {

constexpr int64_t batch_size = 64;

struct Options {
  std::string device = Backend::xpu, data = example::fashion_mnist_folder;
  int64_t steps = 300, seed = 0;
};

struct Model {
  nn::Conv2d filters;
  nn::Linear hidden, head;

  explicit Model(const Rng& rng)
      : filters(1, 8, 5, rng, {.stride = 3}), hidden(8 * 8 * 8, 64, rng), head(64, 10, rng) {}

  Value features(const Value& pixels) const { return flatten(relu(filters(cast(pixels, f32) / 255)), 1); }
  Value code(const Value& features) const { return relu(hidden(features)); }
  Parameters parameters() const { return weft::parameters(filters, hidden, head); }
};

/// What `build` adds to the graph runs on `backend`, with its gradient and the updates of its parameters.
Value on(const std::string& backend, const Graph& graph, const std::function<Value()>& build) {
  const BackendScope scope(graph, backend);
  return build();
}

void train(const Options& options) {
  const example::LabelledImages training = example::read_fashion_mnist(options.data, "train");
  const example::LabelledImages test = example::read_fashion_mnist(options.data, "t10k");
  const Rng rng(options.seed);
  const Model model(rng);
  const optim::Adam adam(model.parameters(), {.lr = 5e-3});

  const Graph graph;
  const Value pixels = graph.input("pixels", u8, {"count", 1, 28, 28}), labels = graph.input("labels", i64, {"count"});
  const Value rows = random_integers(graph, rng, {batch_size}, 0, "count"), batch = gather(pixels, rows);
  const Value features = on(Backend::onednn, graph, [&] { return model.features(batch); });
  const Value code = on(options.device, graph, [&] { return model.code(features); });
  const Value loss = cross_entropy(model.head(code), gather(labels, rows));
  Program step = compile({pixels, labels}, {loss}, {.updates = adam.minimize(loss), .backend = Backend::cpu});
  std::puts(to_string(step.plan({training.images, training.labels})).c_str());

  for (int64_t k = 1; k <= options.steps; ++k) {
    const auto value = step(training.images, training.labels)[0].item<double>();
    if (k % 50 == 0) std::printf("step %ld: loss %.4f\n", k, value);
  }

  // Nothing is pinned here, so the device's parameters come back to the host.
  const Value logits = model.head(model.code(model.features(pixels)));
  Program score = compile({pixels, labels}, {mean(cast(argmax(logits, -1) == labels, f32))});
  std::printf("test accuracy: %.4f\n", score(test.images, test.labels)[0].item<double>());
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  return example::run(argc, argv, "Trains one model on cpu, onednn and a device",
                      {{"--device", &options.device, "The backend of the hidden layer; see `weft devices`"},
                       {"--steps", &options.steps, "Batches to train on"},
                       {"--seed", &options.seed, "For the first weights and the batches"},
                       {"--data", &options.data, "The folder of Fashion-MNIST's four IDX files"}},
                      [&] { train(options); });
}
