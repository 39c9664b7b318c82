#pragma once

#include "weft/ops/elementwise/binary.h"

namespace weft {

/// x - y, for every dtype but bool. It broadcasts as `add` does.
Value subtract(const Operand& x, const Operand& y, int64_t axis = -1);
inline Value operator-(const Operand& x, const Operand& y) { return subtract(x, y); }
inline Value& operator-=(Value& x, const Operand& y) { return x = subtract({x, y.where()}, y); }

}  // namespace weft
