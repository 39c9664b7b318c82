#pragma once

#include "weft/ops/operand.h"

namespace weft {

/// exp(x), scaled so that it adds up to 1 along an axis.
Value softmax(const Located& x, int64_t axis = -1);

/// log(softmax(x)), without underflow.
Value log_softmax(const Located& x, int64_t axis = -1);

}  // namespace weft
