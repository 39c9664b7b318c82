#include "weft/nn/optim/line_search.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace weft::detail {
namespace {

constexpr double sufficient_decrease = 1e-4, sufficient_flatness = 0.9;
constexpr int max_probes = 25;

/// The minimum of the cubic through two points, as a share of the way from a to b. NaN if it has none.
double cubic_minimum(const LinePoint& a, const LinePoint& b) {
  const double width = b.step - a.step, from = a.slope * width, to = b.slope * width, rise = b.loss - a.loss;
  const double quadratic = 3 * rise - 2 * from - to, cubic = from + to - 2 * rise;
  const double share = -from / (quadratic + std::sqrt(quadratic * quadratic - 3 * cubic * from));
  return share >= 0 ? share : NAN;
}

double step_between(const LinePoint& a, const LinePoint& b, double least_share, double most_share, double otherwise) {
  const double share = cubic_minimum(a, b);
  return a.step + (b.step - a.step) * (std::isnan(share) ? otherwise : std::clamp(share, least_share, most_share));
}

}  // namespace

LinePoint search_line(const std::function<LinePoint(double)>& probe, const LinePoint& start, double first_step) {
  LinePoint best = start;
  std::optional<LinePoint> beyond;  // Once there is one, a good point lies between it and the best.
  double step = first_step;
  for (int probes = 0; probes < max_probes; ++probes) {
    const LinePoint point = probe(step), earlier = best;
    const bool finite = std::isfinite(point.loss) && std::isfinite(point.slope);
    if (!finite || point.loss > start.loss + sufficient_decrease * step * start.slope || point.loss >= best.loss) {
      beyond = point;
    } else if (std::abs(point.slope) <= -sufficient_flatness * start.slope) {
      return point;
    } else {
      if (point.slope * (point.step - best.step) > 0) beyond = best;
      best = point;
    }
    step =
        beyond ? step_between(best, *beyond, 0.1, 0.9, finite ? 0.5 : 0.1) : step_between(earlier, best, 1.5, 10, 10);
  }
  return best;
}

}  // namespace weft::detail
