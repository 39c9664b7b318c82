// Loads a classifier of images from ONNX, gives it a new head for Fashion-MNIST, trains it, and exports it.
#include <cstdio>

#include <weft/weft.h>

#include "common/command_line.h"
#include "common/fashion_mnist.h"

using namespace weft;

namespace {

struct Options {
  std::string model, features, output = "fine_tuned.onnx", data = example::fashion_mnist_folder;
  int64_t steps = 400, batch = 64, tests = 2000;
};

/// Turns the pixels of Fashion-MNIST into images of the size and the channels that `input` has.
Program adapter_for(const Value& input) {
  require(input.rank() == 4 && !input.dim(0).is_constant(),
          "the model must take [batch, channels, height, width], not {}; `weft convert --shape` can name the batch",
          input.type());
  const auto size = [&](int64_t axis, int64_t usual) {
    return input.dim(axis).is_constant() ? input.dim(axis) : usual;
  };
  const Value pixels = Graph().input("pixels", u8, {"batch", 1, 28, 28});
  const Value grey = interpolate(cast(pixels, f32) / 255, {size(2, 28), size(3, 28)}, {Interpolation::bilinear});
  return compile({pixels}, {broadcast_to(grey, {"batch", size(1, 1), size(2, 28), size(3, 28)})});
}

void train(const Value& images, const Value& logits, const optim::Optimizer& optimizer, const Sizes& class_of_label,
           const std::string& title, const Options& options) {
  const Value labels = images.graph().input("labels", i64, {images.dim(0)});
  const Value loss = cross_entropy(logits, gather(Tensor::from(class_of_label), labels));
  Program adapt = adapter_for(images), step = compile({images, labels}, {loss}, {.updates = optimizer.minimize(loss)});
  const auto [pixels, classes] = example::read_fashion_mnist(options.data, "train");
  nn::Batches batches({pixels, classes}, {.size = options.batch});
  nn::Progress progress(title, options.steps);
  for (int64_t k = 0; k < options.steps; ++k) {
    const std::vector<Tensor> batch = batches.next();
    progress.advance(step(adapt(batch[0])[0], batch[1])[0].item<double>());
  }
}

/// Stands in for the model that a user has already. It knows five classes, each of which merges two of the ten.
void write_coarse_model(const std::string& path, const Options& options) {
  const Rng rng(1);
  const nn::Conv2d first(1, 16, 5, rng, {.stride = 2}), second(16, 32, 3, rng);
  const nn::Linear hidden(800, 128, rng), head(128, 5, rng);
  const Value images = Graph().input("images", f32, {"batch", 1, 28, 28});
  const Value logits = head(relu(hidden(flatten(max_pool2d(relu(second(relu(first(images)))), 2), 1))));
  train(images, logits, optim::Adam(parameters(first, second, hidden, head), {.lr = 3e-3}),
        {0, 0, 1, 1, 2, 2, 3, 3, 4, 4}, "pretraining", options);
  save_onnx(path, {{images}, {{"logits", logits}}});
}

/// The last value that has a row for each image, and another shape than the scores of the classes.
std::string features_of(const GraphModule& model) {
  const Value& scores = model.outputs()[0];
  for (auto named = model.inner().rbegin(); named != model.inner().rend(); ++named) {
    const Value& value = named->value;
    if (value.rank() > 1 && value.dim(0) == scores.dim(0) && value.dim(1) != scores.dim(1)) return named->name;
  }
  fail("cannot tell where the head starts: give --features one of the names from `weft show --values`");
}

double accuracy_of(const GraphModule& model, const Options& options) {
  const auto [pixels, classes] = example::read_fashion_mnist(options.data, "t10k");
  const Value labels = model.graph().input("labels", i64, {model.inputs()[0].dim(0)});
  Program adapt = adapter_for(model.inputs()[0]);
  Program hits = compile({model.inputs()[0], labels}, {sum(cast(argmax(model["logits"], -1) == labels, f64))});
  double right = 0;
  int64_t seen = 0;
  for (const std::vector<Tensor>& batch : nn::Batches({pixels, classes}, {.size = options.batch})) {
    right += hits(adapt(batch[0])[0], batch[1])[0].item<double>();
    seen += batch[1].count();
    if (seen >= options.tests) break;
  }
  return right / static_cast<double>(seen);
}

void fine_tune(const Options& options) {
  if (options.model.empty()) write_coarse_model(options.output, options);
  const GraphModule model = load_onnx(options.model.empty() ? options.output : options.model);
  require(model.inputs().size() == 1, "the model must take only images, not {}", model.input_names());
  const std::string cut = options.features.empty() ? features_of(model) : options.features;
  const GraphModule body(model.inputs(), {{"features", model[cut]}});
  std::printf("the new head reads %s: %s\n", cut.c_str(), to_string(model[cut].type()).c_str());

  const Value features = flatten(body["features"], 1);
  const nn::Linear head(features.dim(1).value(), 10, Rng(0));
  const Value logits = head(features);
  // The body has little to learn, and much to forget.
  const optim::Adam adam({optim::Group{body.parameters(), 0.1}, optim::Group{head.parameters()}}, {.lr = 5e-3});
  train(model.inputs()[0], logits, adam, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, "fine-tuning", options);

  save_onnx(options.output, {model.inputs(), {{"logits", logits}}});
  std::printf("wrote %s\ntest accuracy: %.4f\n", options.output.c_str(),
              accuracy_of(load_onnx(options.output), options));
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  return example::run(
      argc, argv, "Gives an ONNX classifier a new head, and trains it on Fashion-MNIST",
      {{"model", &options.model, "An ONNX classifier of images; without one, a small one is trained first"},
       {"--features", &options.features, "The value that the new head reads; see `weft show --values`"},
       {"--output", &options.output, "The ONNX file to write"},
       {"--steps", &options.steps, "Steps of training"},
       {"--batch", &options.batch, "Images in a step"},
       {"--tests", &options.tests, "Test images to score"},
       {"--data", &options.data, "The folder of the four IDX files"}},
      [&] { fine_tune(options); });
}
