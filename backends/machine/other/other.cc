// For CPUs that have no encoder.

#include "weft/backends/machine/target.h"

namespace weft::detail::machine {

std::span<const Target> targets() { return {}; }

const Target* host_target() { return nullptr; }

}  // namespace weft::detail::machine
