#pragma once

#include <optional>

#include "weft/autograd/graph_function.h"

namespace weft {

struct OdeOptions {
  /// A step's error stays near `absolute_tolerance + relative_tolerance * abs(y)`. By default the two are 1e-7 and 1e-5
  /// in float32, and 1e-10 and 1e-8 in float64.
  std::optional<double> relative_tolerance{}, absolute_tolerance{};
  /// The most steps from one time to the next, with those that are rejected. More are an error of the run.
  int64_t max_steps = 10'000;
};

/// The solution of y' = f(t, y) at each of `times`, stacked along a new first axis. It is `start`, in float32 or
/// float64, at the first of them. `times` is 1-D, and may run backward.
///
/// It takes adaptive Runge-Kutta steps of order 5, by Dormand and Prince, so it is not for stiff equations. `f` is
/// called once, now, and may use Parameters and other Values of the graph. Derivatives by those, by `start` and by
/// `times` are those of the steps that were taken, with their sizes held fixed.
Value solve_ode(const GraphFunction& f, const Located& start, const Value& times, const OdeOptions& options = {});

}  // namespace weft
