#pragma once

#include "weft/backends/loops/nest.h"

namespace weft::detail {

/// Makes two loops of one. The inner one has `inner` iterations.
Nest with_loop_split(const Nest& nest, size_t loop, int64_t inner);

/// Puts `count` iterations of a loop into the body, where what they accumulate in one element is combined first. The
/// arrays that move with the loop get rows. None may have one yet.
Nest unrolled(const Nest& nest, size_t loop, int64_t count);

}  // namespace weft::detail
