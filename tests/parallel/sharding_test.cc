// What a rank sends. test_mpi.py checks the numbers.
#include "weft/nn/parallel/sharding.h"

#include <algorithm>

#include "testing.h"

using namespace weft;
using namespace weft::testing;

namespace {

/// The most elements that one sum over the ranks takes, as the second of four computes its part of the loss.
int64_t largest_message(const Values& inputs, const Value& loss, const std::vector<Tensor>& batch) {
  const auto whole = detail::Computation::of(inputs, {loss}, {});
  std::vector<TensorType> types(batch.size());
  std::ranges::transform(batch, types.begin(), &Tensor::type);
  const Graph graph;
  detail::AllReducer reducer(graph);
  const detail::Computation part = shard(whole, {whole.bind_sizes(types), {"batch"}, 4}, 1, graph, reducer);
  int64_t largest = 0;
  KernelRegistry kernels = default_kernels();
  detail::add_all_reduce_kernel(kernels, [&](DType dtype, std::span<std::byte> elements) {
    largest = std::max<int64_t>(largest, std::ssize(elements) / size_of(dtype));
  });
  compile(values_of(graph, part.inputs), values_of(graph, part.outputs), {.kernels = kernels})(batch);
  return largest;
}

}  // namespace

TEST_CASE("sharding: layers keep a rank's rows to itself, and send only statistics") {
  const Rng rng(0);
  const nn::Embedding tokens(5, 6, rng);
  const nn::Sequential features{nn::Conv2d(1, 4, 3, rng),          nn::BatchNorm(4),    relu,
                                nn::ConvTranspose2d(4, 4, 1, rng), nn::GroupNorm(2, 4), nn::Dropout(0.1, rng)};
  const nn::MultiheadAttention attend(4, 2, rng, {.dropout = 0.1, .batch_first = true});
  const nn::LSTM lstm(4, 4, rng);
  const nn::LayerNorm last(4);
  const Value x = Graph().input("x", i64, {"batch", "time"}), y = x.graph().input("y", i64, {"batch"});
  for (const bool mixed : {false, true}) {
    const nn::MixedPrecision precision(x.graph(), mixed);
    const Value image = max_pool2d(features(unsqueeze(tokens(x), {1})), 2);
    const Value sequence = transpose(attend(transpose(flatten(image, 2), {0, 2, 1})), {1, 0, 2});
    const Value logits = last(mean(lstm(sequence).output, 0));
    const std::vector batch{rng.integers({10, 6}, 0, 5), rng.integers({10}, 0, 4)};
    CHECK(largest_message({x, y}, cross_entropy(logits, y), batch) == 4);
    CHECK(largest_message({x, y}, cross_entropy(cumsum(logits, 0), y), batch) == 40);
  }
}
