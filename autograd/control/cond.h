#pragma once

#include <functional>

#include "weft/core/graph/value.h"

namespace weft {

/// What `then` gives if the bool `predicate`, which has one element, holds, and else what `otherwise` gives. The two
/// must give the same types. Only the branch that is taken runs, and only it has a part in any derivative or error.
///
/// Each function is called once, now. It may use Parameters and other Values of the graph, and gradients reach them.
/// It may not update state. Under `vmap`, a branch runs if any member takes it.
Value cond(const Located& predicate, const std::function<Value()>& then, const std::function<Value()>& otherwise);

/// The same for several results.
Values cond(const Located& predicate, const std::function<Values()>& then, const std::function<Values()>& otherwise);

}  // namespace weft
