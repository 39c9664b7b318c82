// A norm has a kink at 0, and its square has none. The chain rule cannot see that, and would find no curvature there.
#pragma once

#include "weft/core/graph/value.h"

namespace weft::detail {

/// Whether x is the result of `norm`.
bool is_norm(const Value& x);
/// If x * y is a multiple of a squared norm, an equal whose derivatives are right at 0. Otherwise undefined.
Value smoothed_product(const Value& x, const Value& y);

}  // namespace weft::detail
