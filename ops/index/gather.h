// Ops that read or add at places given by int32 or int64 indices. An index out of range is an error of the run.
#pragma once

#include "weft/ops/operand.h"

namespace weft {

/// NumPy's `take`: the dims of `index` replace `axis` of x. Negative indices count from the end.
Value gather(const Operand& x, const Operand& index, int64_t axis = 0);

/// The reverse of `gather`: x plus each of `rows` at its index. Rows with the same index add up.
Value index_add(const Operand& x, const Operand& index, const Operand& rows, int64_t axis = 0);

/// The same with the maximum in place of the sum. NaN wins, and ties share the gradient.
Value index_max(const Operand& x, const Operand& index, const Operand& rows, int64_t axis = 0);
/// x with each of `rows` stored at its index. Of rows with the same index, the last stays.
Value index_copy(const Operand& x, const Operand& index, const Operand& rows, int64_t axis = 0);
/// One element of x for each of `index`, which has the rank of x and replaces the element's position along `axis`.
Value take_along_axis(const Operand& x, const Operand& index, int64_t axis);

/// The rows of the matrix `weight` that `ids` name, as [ids..., columns]. Ids are not negative.
Value embedding(const Operand& ids, const Operand& weight);

/// A new last axis of size `classes`, with 1 at each id and 0 elsewhere. Ids are not negative.
Value one_hot(const Located& ids, const Dim& classes, DType dtype = f32);

/// `length` elements along an axis, from `start`, a 0-D index in [0, size - length] that is known only at run time.
Value dynamic_slice(const Located& x, const Value& start, int64_t axis, const Dim& length);

/// x with `update` stored where `dynamic_slice` would read.
Value dynamic_update_slice(const Operand& x, const Operand& update, const Operand& start, int64_t axis);

}  // namespace weft
