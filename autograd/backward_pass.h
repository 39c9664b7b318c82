#pragma once

#include "weft/core/graph/value.h"

namespace weft::detail {

enum class Purpose { gradient, forward_mode };

/// Adds the nodes that carry `seeds`, which have the types of `of`, back to each of `wrt`. An undefined seed counts as
/// zeros, and a gradient that nothing reaches stays undefined.
Values backward_pass(const Values& of, const Values& wrt, const Values& seeds, Purpose purpose);

}  // namespace weft::detail
