#pragma once

#include "weft/ops/operand.h"

namespace weft {

/// exp(x) of floats, scaled so that it adds up to 1 along an axis. The result has the type of x.
Value softmax(const Located& x, int64_t axis = -1);

/// log(softmax(x)), without underflow.
Value log_softmax(const Located& x, int64_t axis = -1);

}  // namespace weft
