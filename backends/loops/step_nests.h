#pragma once

#include <vector>

#include "weft/backends/loops/nest.h"
#include "weft/core/kernel/kernel_table.h"

namespace weft::detail {

/// What a built-in kernel computes, as nests that run in turn: for targets that have no products or strided copies of
/// their own. It is empty if that is more than nests can say.
std::vector<Nest> nests_of(const KernelEntry& entry, const KernelSetup& setup);

}  // namespace weft::detail
