#pragma once

#include "weft/ops/operand.h"

namespace weft {

/// NumPy's `einsum`, such as "bij,bjk->bik" or "...ii->...i". It multiplies the operands from left to right.
Value einsum(const std::string& equation, const Values& operands, Location where = {});

}  // namespace weft
