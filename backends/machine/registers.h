#pragma once

#include "weft/backends/machine/routine.h"

namespace weft::detail::machine {

/// Puts registers in place of a routine's values, and adds the loads and stores of those that must wait in its frame,
/// which grows.
void assign_registers(Routine& routine, int32_t registers);

}  // namespace weft::detail::machine
