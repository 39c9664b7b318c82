// What the library does with sizes, beyond what users need.
#pragma once

#include "weft/core/tensor/shape.h"

namespace weft::detail {

/// The real size behind each name.
using SizeBindings = std::vector<std::pair<std::string, int64_t>>;

int64_t evaluate(const Dim& dim, const SizeBindings& bindings);

/// The name, if the Dim is nothing more. Otherwise null.
const std::string* name_of(const Dim& dim);

/// The size that results when `a` and `b`, which must be compatible, broadcast.
Dim broadcast(const Dim& a, const Dim& b);

/// A Dim that equals `dim` but counts as unknown until the run.
Dim deferred(const Dim& dim);

/// False only if the two can never be the same type.
bool types_may_equal(const TensorType& a, const TensorType& b);

int64_t product(const Sizes& sizes);
Dim product(const Shape& shape);

/// Throws if a size is negative, or the rank or the element count is past its limit.
void check_limits(const TensorType& type);

}  // namespace weft::detail
