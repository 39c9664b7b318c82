#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "weft/backends/machine/routine.h"

namespace weft::detail::machine {

/// An instruction set.
struct Target {
  int32_t vector_bytes;
  int32_t registers;  ///< The vector registers, from 0, that its encoder does not need for itself.
  /// Encodes a routine whose values are registers. The code may lie anywhere.
  std::vector<uint8_t> (*encode)(const Routine& routine, const Target& target);
};

/// Those that this build has an encoder for, the best first.
std::span<const Target> targets();

/// The one that Highway's loops use on this CPU, or null if there is no encoder for that.
const Target* host_target();

}  // namespace weft::detail::machine
