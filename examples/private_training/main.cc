// Trains a classifier of Fashion-MNIST by differentially private SGD: each example's gradient is clipped, and noise is
// added to their sum. It shows the method. Real privacy also needs a cryptographic generator, which Rng is not.
#include <cstdio>
#include <random>

#include <weft/weft.h>

#include "common/command_line.h"
#include "common/fashion_mnist.h"
#include "privacy.h"

using namespace weft;

namespace {

struct Settings {
  std::string data = example::fashion_mnist_folder;
  int64_t epochs = 3, batch = 256;
  double noise = 1, bound = 1;
};

/// Each example is in a batch by its own chance, as the accounting assumes. The list is filled up to a round size with
/// examples of weight 0, so that few plans are needed.
std::vector<Tensor> drawn_batch(const Rng& rng, int64_t count, double rate) {
  std::vector<int64_t> places;
  const Tensor chances = rng.uniform({count}, 0, 1, f64);
  for (int64_t k = 0; k < count; ++k) {
    if (chances.data<double>()[k] < rate) places.push_back(k);
  }
  std::vector<float> weights(places.size(), 1);
  places.resize((places.size() + 31) / 32 * 32);
  weights.resize(places.size());
  return {Tensor::from(places), Tensor::from(weights)};
}

void train(const Settings& settings) {
  const auto [images, labels] = example::read_fashion_mnist(settings.data, "train");
  const auto test = example::read_fashion_mnist(settings.data, "t10k");
  const int64_t count = labels.count();
  require(settings.batch > 0 && settings.batch <= count && settings.noise >= 0 && settings.bound > 0,
          "the batch must be from 1 to {}, the bound positive, and the noise not negative", count);
  const Rng rng(std::random_device{}());
  const nn::Linear hidden(784, 32, rng), head(32, 10, rng);
  const auto model = [&](const Value& pixels) { return head(tanh(hidden(cast(flatten(pixels, -3), f32) / 255))); };
  const Parameters trained = parameters(hidden, head);

  const auto clipped_gradient = [&](const Value& image, const Value& label, const Value& weight) {
    Values gradients = grad(cross_entropy(model(image), label), trained);
    Value squares = zeros(image.graph(), {});
    for (const Value& gradient : gradients) squares += sum(square(gradient));
    for (Value& gradient : gradients) gradient *= weight * settings.bound / maximum(sqrt(squares), settings.bound);
    return gradients;
  };
  const Graph graph;
  const Value places = graph.input("places", i64, {"batch"}), weights = graph.input("weights", f32, {"batch"});
  Values gradients = vmap({gather(images, places), gather(labels, places), weights}, clipped_gradient);
  for (Value& gradient : gradients) {
    const Value total = sum(gradient, 0);
    gradient = (total + settings.noise * settings.bound * random_normal(graph, rng, total.shape())) / settings.batch;
  }
  Program step =
      compile({places, weights}, {}, {.updates = optim::SGD(trained, {.lr = 0.2, .momentum = 0.9}).step(gradients)});
  Program accuracy = compile({}, {mean(cast(argmax(model(graph.constant(test.images)), -1) == test.labels, f32))});

  const double rate = static_cast<double>(settings.batch) / static_cast<double>(count), delta = 1e-5;
  for (int64_t epoch = 1, done = 0; epoch <= settings.epochs; ++epoch) {
    for (; done < epoch * count / settings.batch; ++done) step(drawn_batch(rng, count, rate));
    std::printf("epoch %ld: accuracy %.1f%%, epsilon %.2f at delta %g\n", epoch, 100 * accuracy()[0].item<double>(),
                privacy_spent(done, rate, settings.noise, delta), delta);
  }
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  return example::run(argc, argv, "Trains on Fashion-MNIST with differential privacy",
                      {{"--data", &settings.data, "The folder of the IDX files"},
                       {"--epochs", &settings.epochs, "Passes over the data"},
                       {"--batch", &settings.batch, "The mean number of examples in a step"},
                       {"--noise", &settings.noise, "The deviation of the noise, over the bound"},
                       {"--bound", &settings.bound, "The largest norm of one example's gradient"}},
                      [&] { train(settings); });
}
