#pragma once

#include <functional>

#include "weft/core/graph/value.h"

namespace weft::optim {

/// Builds the factor of the learning rate from the number of steps taken so far. Both are 0-D f64. A schedule is part
/// of the graph, so it needs no call at each step, and a resumed run finds its place in it. The functions below
/// throw if a factor is negative or not finite, or a number of steps is not positive; that of `warmup` may be 0.
using Schedule = std::function<Value(const Value& steps)>;

/// Multiplies the rate by `factor` after every `period` steps.
Schedule step_decay(int64_t period, double factor);
/// Goes from 1 to `last` in a straight line over `length` steps, and stays there.
Schedule linear_decay(int64_t length, double last = 0);
/// The same along half a cosine wave.
Schedule cosine_decay(int64_t length, double last = 0);
/// Rises evenly, to reach 1 with step number `length`. Then `rest`, if there is one, starts.
Schedule warmup(int64_t length, Schedule rest = {});

}  // namespace weft::optim
