// Ops that make or use bools. Their operands broadcast as in NumPy.
#pragma once

#include "weft/ops/operand.h"

namespace weft {

/// Comparisons of each pair of elements. Only `not_equal` is true of a NaN.
Value equal(const Operand& x, const Operand& y);
Value not_equal(const Operand& x, const Operand& y);
Value less(const Operand& x, const Operand& y);
Value less_equal(const Operand& x, const Operand& y);
Value greater(const Operand& x, const Operand& y);
Value greater_equal(const Operand& x, const Operand& y);
inline Value operator==(const Operand& x, const Operand& y) { return equal(x, y); }
inline Value operator!=(const Operand& x, const Operand& y) { return not_equal(x, y); }
inline Value operator<(const Operand& x, const Operand& y) { return less(x, y); }
inline Value operator<=(const Operand& x, const Operand& y) { return less_equal(x, y); }
inline Value operator>(const Operand& x, const Operand& y) { return greater(x, y); }
inline Value operator>=(const Operand& x, const Operand& y) { return greater_equal(x, y); }

/// Logic. A number counts as true unless it is 0.
Value logical_not(const Located& x);
Value logical_and(const Located& x, const Value& y);
Value logical_or(const Located& x, const Value& y);
inline Value operator!(const Located& x) { return logical_not(x); }
inline Value operator&&(const Located& x, const Value& y) { return logical_and(x, y); }
inline Value operator||(const Located& x, const Value& y) { return logical_or(x, y); }

/// Whether each element is NaN.
Value isnan(const Located& x);
/// Whether each element is neither NaN nor infinite.
Value isfinite(const Located& x);

/// x where the bool `condition` holds, and y elsewhere. An element that it does not select adds nothing to any
/// derivative, even if that is NaN or infinite, through the elementwise ops that lead only to that side.
Value where(const Operand& condition, const Operand& x, const Operand& y);

}  // namespace weft
