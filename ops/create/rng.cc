#include "weft/ops/create/rng.h"

#include <cmath>
#include <numbers>

#include "weft/core/error.h"
#include "weft/ops/create/random_bits.h"

namespace weft {
namespace {

using detail::random_word;
using detail::unit_interval;

/// Fills a tensor with `draw(position)`. The parts of a complex number are drawn one after the other.
template <class Draw>
Tensor drawn(const Sizes& sizes, DType dtype, const Draw& draw) {
  require(is_inexact(dtype), "Rng: it draws floats or complex numbers here, not {}", dtype);
  Tensor tensor = Tensor::uninitialized(dtype, sizes);
  for (int64_t i = 0; i < tensor.count(); ++i) {
    tensor.set(i, is_complex(dtype) ? Scalar(std::complex(draw(2 * i), draw(2 * i + 1))) : Scalar(draw(i)));
  }
  return tensor;
}

}  // namespace

Rng::Rng(uint64_t seed)
    : state_(Tensor::from<int64_t>({static_cast<int64_t>(seed), 0}), "rng"), streams_(std::make_shared<int64_t>(0)) {}

int64_t Rng::new_stream() const {
  require(streams_ != nullptr, "an Rng is used after it was moved from");
  return ++*streams_;
}

uint64_t Rng::next_host_seed() const {
  Tensor state = state_.value();
  const std::span<int64_t> words = state.data<int64_t>();
  const uint64_t seed = detail::stream_seed(words[0], words[1]++, 0);
  state_.set(state);
  return seed;
}

Tensor Rng::uniform(const Sizes& sizes, double low, double high, DType dtype) const {
  require(low <= high, "Rng::uniform: the interval [{}, {}] is empty", low, high);
  return drawn(sizes, dtype, [&, seed = next_host_seed()](int64_t i) {
    return low + (high - low) * unit_interval<double>(random_word(seed, i));
  });
}

Tensor Rng::normal(const Sizes& sizes, double mean, double deviation, DType dtype) const {
  return drawn(sizes, dtype, [&, seed = next_host_seed()](int64_t i) {
    const double radius = std::sqrt(-2 * std::log(1 - unit_interval<double>(random_word(seed, 2 * i))));
    const double angle = 2 * std::numbers::pi * unit_interval<double>(random_word(seed, 2 * i + 1));
    return mean + deviation * radius * std::cos(angle);
  });
}

Tensor Rng::integers(const Sizes& sizes, int64_t low, int64_t high) const {
  require(low < high, "Rng::integers: the interval [{}, {}) is empty", low, high);
  Tensor tensor = Tensor::uninitialized(i64, sizes);
  const uint64_t seed = next_host_seed(), range = static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
  int64_t position = 0;
  for (int64_t& number : tensor.data<int64_t>()) {
    uint64_t word = random_word(seed, position++);
    // Words past the last whole multiple of the range would favour its start.
    for (int64_t again = 0; word - word % range > -range; ++again) word = random_word(word, again);
    number = static_cast<int64_t>(low + word % range);
  }
  return tensor;
}

Tensor Rng::permutation(int64_t count) const {
  Tensor tensor = Tensor::uninitialized(i64, {count});
  detail::fill_permutation(next_host_seed(), tensor.data<int64_t>());
  return tensor;
}

}  // namespace weft
