// Sorting. Ties keep their order, NaN is the largest, and indices are int64. A device sorts on the host.
#pragma once

#include "weft/ops/operand.h"

namespace weft {

/// Elements in their new order, and where along the axis each came from.
struct Sorted {
  Value values, indices;
};

/// Sorts along an axis. Both results have the shape of x, which is not complex.
Sorted sort(const Located& x, int64_t axis = -1, bool descending = false);
/// The first `k` of the largest, or the smallest, elements along an axis. Throws if there are fewer.
Sorted topk(const Located& x, const Dim& k, int64_t axis = -1, bool largest = true);
/// For each element of x, how many of the ascending 1-D `edges` are less than it, or with `right` not greater.
Value searchsorted(const Operand& edges, const Operand& x, bool right = false);

}  // namespace weft
