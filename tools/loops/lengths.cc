// Training steps whose length changes each time, beside the same steps on one length.

#include <weft/weft.h>

#include "timing.h"

using namespace weft;

namespace {

constexpr int64_t batch = 32, width = 128, middle_length = 100, steps = 100;

void compare(const char* name, const Parameters& weights, const std::function<Value(const Value&)>& model) {
  const Value x = Graph().input("x", f32, {"time", batch, width}), loss = mean(square(model(x) - x));
  const Updates updates = optim::Adam(weights).minimize(loss);
  const Tensor numbers = Rng(0).normal({(middle_length + steps) * batch * width});
  const auto seconds = [&](bool changes) {
    Program step = compile({x}, {loss}, {.updates = updates});
    return bench::seconds_of([&] {
      for (int64_t k = 0; k < steps; ++k) {
        const int64_t length = middle_length + (changes ? k * 37 % steps - steps / 2 : 0);
        step(Tensor::over(numbers.data<float>().first(length * batch * width), {length, batch, width}));
      }
    });
  };
  const double same = seconds(false), changing = seconds(true);
  std::printf("%s: %.1f ms a step on one length, and %.2f times that on new ones\n", name, 1e3 * same / steps,
              changing / same);
}

}  // namespace

void bench::time_lengths() {
  const Rng rng(0);
  const nn::GRU gru(width, width, rng);
  const nn::LSTM lstm(width, width, rng);
  compare("GRU", gru.parameters(), [&](const Value& x) { return gru(x).output; });
  compare("LSTM", lstm.parameters(), [&](const Value& x) { return lstm(x).output; });
  const nn::MultiheadAttention mixer(width, 4, rng);
  const nn::Sequential mlp{nn::Linear(width, 4 * width, rng), gelu, nn::Linear(4 * width, width, rng)};
  compare("transformer", parameters(mixer, mlp), [&](Value x) {
    for (int layer = 0; layer < 2; ++layer) {
      x += mixer(layer_norm(x), {.causal = true});
      x += mlp(layer_norm(x));
    }
    return x;
  });
}
