#pragma once

#include <memory>
#include <string>
#include <vector>

#include "weft/core/plan/computation.h"

namespace weft::detail {

using Pin = std::shared_ptr<const std::string>;

/// For each needed node, the backend that it must run on, or null. Besides the nodes that were pinned, an optimizer's
/// work on a parameter follows the first pinned node that reads it, so that the parameter and its state stay in one
/// place.
ValueMap<Pin> pins_of(const Computation& computation, const std::vector<int32_t>& needed);

}  // namespace weft::detail
