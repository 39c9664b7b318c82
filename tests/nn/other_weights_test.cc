#include "testing.h"

using namespace weft;
using namespace weft::testing;

TEST_CASE("layers: each can be called with other weights") {
  const auto made = [](uint64_t seed) {
    const Rng rng(seed);
    nn::Sequential model{nn::Embedding(5, 4, rng), nn::Linear(4, 4, rng), nn::Conv1d(4, 4, 1, rng),
                         nn::BatchNorm(4),         nn::GroupNorm(2, 4),   nn::MultiheadAttention(4, 2, rng),
                         nn::LayerNorm(4),         nn::RMSNorm(4)};
    for (const Parameter& weight : model.parameters()) weight.set(rng.normal(weight.value().sizes()));
    return std::pair{model, nn::LSTM(4, 3, rng)};
  };
  const auto own = made(0), other = made(1);
  const Value ids = Graph().input("ids", i64, {"time", 4});
  Values weights;
  for (const Parameter& weight : parameters(other.first, other.second))
    weights.push_back(ids.graph().constant(weight.value()));
  const Value borrowed =
      with_weights(parameters(own.first, own.second), weights, [&] { return own.second(own.first(ids)).output; });
  const std::vector<Tensor> results =
      compile({ids}, {borrowed, other.second(other.first(ids)).output})(Rng(2).integers({3, 4}, 0, 5));
  check_close(results[0], results[1]);
}
