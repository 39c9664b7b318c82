// What gradient rules and decompositions are written with: the public ops, the checks, and a few more functions.
#pragma once

#include <optional>

#include "weft/ops/batch.h"
#include "weft/ops/checks.h"
#include "weft/ops/ops.h"

namespace weft::detail {

/// Like `reshape`, but adds no node if the shape is the same.
Value reshaped(const Value& x, const Shape& shape);
/// Whether the number survives conversion to the dtype, but for the rounding of floats.
bool holds(DType dtype, const Scalar& number);
/// The operands as Values, with the dtypes that they would adopt in an op.
Values operand_values(std::initializer_list<Operand> operands);
/// The real number that every element of `x` is known to be, if there is one.
std::optional<double> fill_of(const Value& x);

/// The constant that `combine` makes of two floats without axes, if both are known. Otherwise Value().
Value folded(const Value& x, const Value& y, double (*combine)(double, double));
/// The index as int64. Looking it up makes the run fail unless it lies in [0, size).
Value checked_index(const Value& index, const Dim& size);
/// `take_along_axis` on the last axis, for one index in each row that may not be negative.
Value pick_from_rows(const Value& rows, const Value& index);
/// For each element, the product of the others in its row. It divides by nothing, so zeros are ordinary to any order.
Value product_of_others(const Value& rows);
/// The largest element along these axes, which stay and may be empty. It has a zero gradient.
Value detached_max(const Value& x, const std::optional<Axes>& axes);
/// x, as int64 if it holds bools or integers too small for their own sums.
Value countable(const Located& x);
/// The weight that the cubic interpolation of Keys gives a neighbour at a distance.
Value cubic_weight(const Value& d, double a);
/// The order of axes that undoes `perm`.
Axes inverse_permutation(const Axes& perm);

/// x with one axis moved to another place. Moving it back gives the very x.
Value moved_axis(const Value& x, int64_t from, int64_t to);

}  // namespace weft::detail
