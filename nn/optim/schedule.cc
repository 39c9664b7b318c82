#include "weft/nn/optim/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "weft/ops/ops.h"

namespace weft::optim {
namespace {

void check(const char* name, int64_t steps, double factor) {
  require(steps > 0, "{}: the number of steps must be positive, not {}", name, steps);
  require(std::isfinite(factor) && factor >= 0, "{}: the factor must be finite and not negative, not {}", name, factor);
}

}  // namespace

Schedule step_decay(int64_t period, double factor) {
  check("step_decay", period, factor);
  return [=](const Value& steps) { return pow(factor, floor(steps / period)); };
}

Schedule linear_decay(int64_t length, double last) {
  check("linear_decay", length, last);
  return [=](const Value& steps) { return last + (1 - last) * maximum(1 - steps / length, 0); };
}

Schedule cosine_decay(int64_t length, double last) {
  check("cosine_decay", length, last);
  return [=](const Value& steps) {
    return last + (1 - last) / 2 * (1 + cos(std::numbers::pi * minimum(steps / length, 1)));
  };
}

Schedule warmup(int64_t length, Schedule rest) {
  require(length >= 0, "warmup: the number of steps may not be negative, as {} is", length);
  return [length, rest = std::move(rest)](const Value& steps) {
    return where(steps < length, (steps + 1) / std::max<int64_t>(length, 1),
                 rest ? rest(maximum(steps - length, 0)) : ones_like(steps));
  };
}

}  // namespace weft::optim
