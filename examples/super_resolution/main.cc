// Enlarges images three times with ESPCN, the sub-pixel network of Shi and others, and compares it with bicubic.
#include <cmath>
#include <cstdio>

#include <weft/weft.h>

#include "common/command_line.h"
#include "common/fashion_mnist.h"
#include "picture.h"

using namespace weft;

namespace {

constexpr int64_t factor = 3, tile = 27, max_pixels = 2'000'000;

struct Options {
  std::string picture, data = example::fashion_mnist_folder, output = "super_resolution.png";
  int64_t steps = 4000, seed = 0;
};

/// The cubic of Keys, with PyTorch's a = -0.75.
double cubic(double distance) {
  const double d = std::abs(distance);
  return d < 1 ? (1.25 * d - 2.25) * d * d + 1 : d < 2 ? -0.75 * (d - 1) * (d - 2) * (d - 2) : 0;
}

/// Bicubic enlargement is a fixed convolution, with a channel for each place within a pixel.
Value bicubic(const Value& small) {
  std::vector<float> taps;
  for (int place = 0; place < factor; ++place) {
    for (int tap = -2; tap <= 2; ++tap) taps.push_back(cubic((place + 0.5) / factor - 0.5 - tap));
  }
  const Value line = small.graph().constant(Tensor::from(taps));
  const Value kernel = reshape(line, {factor, 1, 5, 1}) * reshape(line, {1, factor, 1, 5});
  const Value padded = pad(small, {0, 0, 2, 2}, {0, 0, 2, 2}, {PadMode::replicate});
  return pixel_shuffle(conv2d(padded, reshape(kernel, {factor * factor, 1, 5, 5})), factor);
}

/// It learns what bicubic misses.
struct Espcn {
  nn::Conv2d first, second, last;

  explicit Espcn(const Rng& rng)
      : first(1, 64, 5, rng, {.padding = 2}),
        second(64, 32, 3, rng, {.padding = 1}),
        last(32, factor * factor, 3, rng, {.padding = 1}) {}
  Value operator()(const Value& small) const {
    return bicubic(small) + pixel_shuffle(last(relu(second(relu(first(small))))), factor);
  }
};

Value to_floats(const Value& pixels) { return cast(pixels, f32) / 255; }
Value to_pixels(const Value& image) { return cast(round(clip(image, 0, 1) * 255), u8); }
Value shrunk(const Value& image) { return mean(pixel_unshuffle(image, factor), 1, true); }

/// The mean squared error of each image.
Value errors(const Value& guess, const Value& truth) {
  return mean(square(flatten(squeeze(guess, {1}) - squeeze(truth, {1}), 1)), 1);
}

/// Cuts images into whole tiles.
Value tiles_of(const Tensor& images) {
  const int64_t down = images.sizes()[2] / tile, across = images.sizes()[3] / tile;
  const Value whole =
      slice(Graph().constant(images), {.axes = {2, 3}, .starts = {0, 0}, .ends = {down * tile, across * tile}});
  const Value grid = reshape(whole, {images.sizes()[0], down, tile, across, tile});
  return reshape(transpose(grid, {1, 3, 0, 2, 4}), {-1, 1, tile, tile});
}

struct Data {
  Tensor training, held_out;  ///< Tiles.
  Tensor shown;               ///< Images to enlarge for the picture.
};

Data fashion_data(const std::string& folder) {
  const Value test = tiles_of(example::read_fashion_mnist(folder, "t10k").images);
  return {evaluate(tiles_of(example::read_fashion_mnist(folder, "train").images)), evaluate(test),
          evaluate(to_pixels(shrunk(to_floats(slice(test, 0, 12)))))};
}

/// A picture teaches its own enlargement. One place in five is held out, in all of its colours.
Data picture_data(const std::string& path) {
  const Tensor picture = example::read_picture(path, max_pixels);
  const int64_t places = (picture.sizes()[2] / tile) * (picture.sizes()[3] / tile);
  require(places >= 5, "{} is too small: it must hold 5 squares of {} pixels a side", path, tile);
  const Value fives =
      reshape(slice(tiles_of(picture), 0, places / 5 * 5 * picture.sizes()[0]), {places / 5, 5, -1, 1, tile, tile});
  const auto part = [&](int64_t start, int64_t end) {
    return evaluate(flatten(slice(fives, start, end, {.axis = 1}), 0, 2));
  };
  return {part(0, 4), part(4, 5), picture};
}

/// Side by side: the pixels as they are, bicubic, and the network. Images that are not colours go one below the other.
void draw(const Espcn& model, const Tensor& images, int64_t colours, const std::string& path) {
  const Value pixels = Graph().input("pixels", u8, images.type().shape), small = to_floats(pixels);
  const Value blocks = interpolate(small, {small.dim(2) * factor, small.dim(3) * factor});
  const Value row = to_pixels(concat({blocks, bicubic(small), model(small)}, 3));
  example::write_png(path, compile({pixels}, {reshape(row, {colours, 1, -1, row.dim(3)})})(images)[0]);
  std::printf("wrote %s: the input, bicubic and ESPCN\n", path.c_str());
}

void train(const Options& options) {
  require(options.steps > 0, "--steps must be positive");
  const Data data = options.picture.empty() ? fashion_data(options.data) : picture_data(options.picture);
  const auto seed = static_cast<uint64_t>(options.seed);
  const Espcn model{Rng(seed)};
  const optim::Adam adam(parameters(model.first, model.second, model.last), {.lr = 4e-3},
                         {.schedule = optim::warmup(100, optim::cosine_decay(options.steps))});

  const Value pixels = Graph().input("pixels", u8, {"batch", 1, tile, tile});
  const Value truth = to_floats(pixels), small = shrunk(truth), guess = model(small), loss = mean(errors(guess, truth));
  Program step = compile({pixels}, {loss}, {.updates = adam.minimize(loss)});
  nn::Batches batches({data.training}, {.size = 32, .seed = seed});
  nn::Progress progress("training", options.steps, stdout);
  while (adam.steps() < options.steps) progress.advance(step(batches.next())[0].item<double>());
  draw(model, data.shown, options.picture.empty() ? 1 : data.shown.sizes()[0], options.output);

  const auto decibels = [&](const Value& image) {
    Program score = compile({pixels}, {sum(errors(clip(image, 0, 1), truth))});
    double total = 0;
    for (const auto& batch : nn::Batches({data.held_out}, {.size = 256})) total += score(batch)[0].item<double>();
    return -10 * std::log10(total / static_cast<double>(data.held_out.sizes()[0]));
  };
  std::printf("held-out PSNR: bicubic %.2f dB, ESPCN %.2f dB\n", decibels(bicubic(small)), decibels(guess));
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  return example::run(
      argc, argv, "Enlarges images three times with ESPCN",
      {{"picture", &options.picture, "A PNG or JPEG file to learn from and enlarge; by default, Fashion-MNIST"},
       {"--steps", &options.steps, "Batches to train on"},
       {"--seed", &options.seed, "For the first weights and the order of the batches"},
       {"--output", &options.output, "The PNG file to write"},
       {"--data", &options.data, "The folder of Fashion-MNIST's four IDX files"}},
      [&] { train(options); });
}
