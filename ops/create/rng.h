#pragma once

#include <cstdint>
#include <memory>

#include "weft/core/graph/parameter.h"

namespace weft {

/// A counter-based source of random numbers, for the host and for graphs. Its state is a key and a counter. The counter
/// advances with each draw on the host, and with each run of a Program that uses it. Copies are the same generator.
class Rng {
 public:
  explicit Rng(uint64_t seed);

  /// The key and the counter, as i64[2]. Save and restore it to repeat a sequence.
  const Parameter& state() const { return state_; }

  /// Draws floats or complex numbers uniformly from [low, high]. Throws if that is empty.
  Tensor uniform(const Sizes& sizes, double low = 0, double high = 1, DType dtype = f32) const;
  /// Draws floats or complex numbers from a normal distribution.
  Tensor normal(const Sizes& sizes, double mean = 0, double deviation = 1, DType dtype = f32) const;
  /// Draws int64 uniformly from [low, high). Throws if that is empty.
  Tensor integers(const Sizes& sizes, int64_t low, int64_t high) const;
  /// The int64 numbers below `count`, in random order.
  Tensor permutation(int64_t count) const;

  /// A number that no earlier call gave. A random op takes one, so that it draws other numbers than the rest.
  int64_t new_stream() const;

 private:
  uint64_t next_host_seed() const;

  Parameter state_;
  std::shared_ptr<int64_t> streams_;
};

}  // namespace weft
