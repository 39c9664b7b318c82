// The trap for NaN and infinity is a node after each of the user's nodes.
#pragma once

#include "weft/core/kernel/kernel_table.h"

namespace weft::detail {

/// Adds a node that throws if `value`, a result of the user's node `original`, is not finite, unless it never could
/// be the first such value.
void add_finite_check(const Node& original, const Value& value, std::vector<ValueId>& checks);

/// The kernel of such a node, or null if it is any other node. It runs on the host whatever the backend.
const KernelEntry* finite_check_kernel(const Node& node);

}  // namespace weft::detail
