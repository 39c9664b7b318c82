// Not public API.
#pragma once

#include <functional>

namespace weft::detail {

/// The loss and its slope, some way along a line.
struct LinePoint {
  double step, loss, slope;
};

/// Finds a point that meets the strong Wolfe conditions, by algorithms 3.5 and 3.6 of Nocedal and Wright's Numerical
/// Optimization. Failing that, it gives the lowest point that it saw, which may be `start`.
LinePoint search_line(const std::function<LinePoint(double step)>& probe, const LinePoint& start, double first_step);

}  // namespace weft::detail
