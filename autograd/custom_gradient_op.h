#pragma once

#include "weft/core/graph/op/op.h"

namespace weft::detail {

/// The op behind `custom_gradient`, for a reader to fill in.
Op blank_custom_gradient();

}  // namespace weft::detail
