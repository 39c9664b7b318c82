#pragma once

#include <cstdint>

namespace weft::detail {

/// The increment of SplitMix64: 2^64 divided by the golden ratio.
inline constexpr uint64_t golden_gamma = 0x9E3779B97F4A7C15;

/// The output function of SplitMix64, a bijection in which every bit affects every other.
constexpr uint64_t mix(uint64_t z) {
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return z ^ (z >> 31);
}

constexpr uint64_t hash_combine(uint64_t seed, uint64_t value) { return mix(mix(seed + golden_gamma) + value); }

}  // namespace weft::detail
