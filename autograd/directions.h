#pragma once

#include "weft/autograd/trace.h"

namespace weft::detail {

/// Stacks what `pass` gives for each direction below `count`, which it is told as a 0-D int64. The directions go
/// through as a batch, in chunks that keep its values near the cache. What they share is computed once.
Values for_each_direction(const Graph& graph, const Dim& count, const std::function<Values(const Value&)>& pass,
                          const Tracing& how);

}  // namespace weft::detail
