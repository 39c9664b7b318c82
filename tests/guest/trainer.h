#pragma once

#include "testing.h"

namespace weft::testing {

/// A small convolutional network in training. Its kernels are large enough to be split among threads.
class Trainer {
 public:
  Trainer(const std::string& backend, int threads)
      : step_(compile({x_}, {loss_}, {.updates = sgd_.minimize(loss_), .backend = backend, .threads = threads})) {}

  /// Takes some steps, and returns the first layer's weight, which depends on every kernel.
  Tensor train(int steps = 3) {
    for (int k = 0; k < steps; ++k) step_(images_);
    return filters_.weight.value();
  }

 private:
  Rng rng_{0};
  nn::Conv2d filters_{16, 16, 3, rng_};
  nn::Linear head_{16 * 6 * 6, 64, rng_};
  optim::SGD sgd_{{filters_.weight, filters_.bias, head_.weight, head_.bias}, {.lr = 1}};
  Tensor images_ = rng_.normal({32, 16, 14, 14});
  Value x_ = Graph().input("x", f32, images_.type().shape);
  Value loss_ = mean(square(head_(flatten(max_pool2d(tanh(filters_(x_)), 2), 1)) - 1));
  Program step_;
};

/// The backends of this build that run on the host's threads.
inline std::vector<std::string> host_backends() {
  std::vector<std::string> backends{Backend::cpu};
  if (has_backend(Backend::onednn)) backends.emplace_back(Backend::onednn);
  return backends;
}

}  // namespace weft::testing
