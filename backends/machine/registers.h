#pragma once

#include "weft/backends/machine/routine.h"

namespace weft::detail::machine {

/// Puts registers in place of a routine's values, and adds the loads and stores of those that must wait in its frame,
/// which grows.
void assign_registers(Routine& routine, int32_t registers);

/// The cursors, in the order in which they deserve a register: first those that the innermost loop moves along.
std::vector<int32_t> cursors_by_use(const Routine& routine);

}  // namespace weft::detail::machine
