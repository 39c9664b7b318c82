// The generator behind Rng and the random ops: SplitMix64, entered at any position. Every backend must agree with it.
#pragma once

#include <cstdint>
#include <span>

#include "weft/core/graph/value.h"
#include "weft/core/hash.h"

namespace weft::detail {

/// The host draws from stream 0, and each random node from one of its own.
constexpr uint64_t stream_seed(int64_t key, int64_t counter, int64_t stream) {
  return hash_combine(hash_combine(key, counter), stream);
}

constexpr uint64_t random_word(uint64_t seed, int64_t position) {
  return mix(seed + (static_cast<uint64_t>(position) + 1) * golden_gamma);
}

/// A number in [0, 1) from a word's top bits, so that a float is the double cut short.
template <class Real>
constexpr Real unit_interval(uint64_t word) {
  return sizeof(Real) == 4 ? static_cast<Real>(static_cast<int32_t>(word >> 40)) * Real(0x1p-24)
                           : static_cast<Real>(static_cast<int64_t>(word >> 11)) * Real(0x1p-53);
}

/// The inside-out shuffle of Fisher and Yates.
inline void fill_permutation(uint64_t seed, std::span<int64_t> places) {
  for (int64_t i = 0; i < std::ssize(places); ++i) {
    const uint64_t other = random_word(seed, i) % static_cast<uint64_t>(i + 1);
    places[i] = i;
    std::swap(places[i], places[other]);
  }
}

/// The state of another generator, drawn from this one's on a stream that no random op has.
Value derived_state(const Value& state);

}  // namespace weft::detail
