// Values that are made of numbers alone, such as `where(c, 0.1, 0.2)`. Like a number, one adopts the dtype it meets.
#pragma once

#include "weft/core/graph/value.h"

namespace weft::detail {

/// Marks `rounded`, in single precision, as a literal whose digits `exact` holds in double precision.
Value as_literal(const Value& rounded, const Value& exact);
bool is_literal(const Value& x);
/// The literal as an ordinary value of this dtype.
Value literal_as(const Value& literal, DType dtype);

}  // namespace weft::detail
