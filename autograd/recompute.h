#pragma once

#include "weft/autograd/grad.h"
#include "weft/autograd/graph_function.h"

namespace weft {

/// The results of `block(inputs)`. Their gradient computes the block again, so what is inside it takes no memory in
/// between. The block is called once, now. It may use Parameters and other Values, and draws the same random numbers
/// both times. It may not update state.
Values recompute(const ValueList& inputs, const GraphFunction& block);

}  // namespace weft
