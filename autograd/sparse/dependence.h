#pragma once

#include "weft/autograd/sparse/colouring.h"
#include "weft/core/graph/value.h"

namespace weft::detail {

/// For each element of `result`, the elements of the input `seed` that it may depend on. The graph between them is
/// linear, and gains nodes that only serve this search.
Lines elements_behind(const Value& result, const Value& seed);

}  // namespace weft::detail
