#include "weft/autograd/solvers/ode.h"

#include <array>

#include "weft/autograd/control/repeat.h"
#include "weft/autograd/control/scan.h"
#include "weft/autograd/trace.h"
#include "weft/ops/rules.h"

namespace weft {
namespace detail {
namespace {

using V = const Value&;

// Dormand and Prince's tableau. The last stage is at the new y, and so is the next step's first.
constexpr size_t stage_count = 7;
using StageWeights = std::array<double, stage_count>;
constexpr StageWeights stage_times{0, 1. / 5, 3. / 10, 4. / 5, 8. / 9, 1, 1};
constexpr std::array<StageWeights, stage_count> stage_weights{{
    {},
    {1. / 5},
    {3. / 40, 9. / 40},
    {44. / 45, -56. / 15, 32. / 9},
    {19372. / 6561, -25360. / 2187, 64448. / 6561, -212. / 729},
    {9017. / 3168, -355. / 33, 46732. / 5247, 49. / 176, -5103. / 18656},
    {35. / 384, 0, 500. / 1113, 125. / 192, -2187. / 6784, 11. / 84},
}};
constexpr StageWeights error_weights{71. / 57600, 0, -71. / 16695, 71. / 1920, -17253. / 339200, 22. / 525, -1. / 40};

/// Has the elements of `value` and the derivatives of `twin`, which is equal. A forward pass does not compute the twin.
struct WithDerivativesOf {
  static constexpr auto signature = "with_derivatives_of(value: constant, twin) -> y";
  static constexpr OpTraits traits{.elementwise = true, .exact = true};

  TensorType infer(const TensorType& value, const TensorType& /*twin*/) const { return value; }
  Gradients gradient(const Backward& b) const { return {{}, b.dout()}; }
  Value decompose(V value, V /*twin*/) const { return value; }
};

Value weighted(const StageWeights& weights, const Values& slopes) {
  Value total = weights[0] * slopes[0];
  for (size_t k = 1; k < slopes.size(); ++k) total = weights[k] != 0 ? total + weights[k] * slopes[k] : total;
  return total;
}

class Stepper {
 public:
  Stepper(Closure f, DType dtype, const OdeOptions& options)
      : f_(std::move(f)),
        relative_(options.relative_tolerance.value_or(dtype == f64 ? 1e-8 : 1e-5)),
        absolute_(options.absolute_tolerance.value_or(dtype == f64 ? 1e-10 : 1e-7)) {}

  Value slope(V t, V y) const { return reshaped(f_({t, y})[0], y.shape()); }

  /// A step that moves y by about a hundredth.
  Value first_size(V y, V slope) const {
    const Value reach = in_tolerances(y, abs(y)), speed = in_tolerances(slope, abs(y));
    return stop_gradient(where(reach > 1e-5 && speed > 1e-5, 0.01 * reach / maximum(speed, 1e-5), 1e-6));
  }

  /// Tries one step toward `end`. The state is t, y, its slope, the size to try, and whether `end` is reached.
  Values attempt(const Values& state, V end) const {
    V t = state[0], y = state[1], slope = state[2], size = state[3];
    const Value is_last = abs(end - t) <= size, h = where(is_last, end - t, where(end < t, -size, size));
    const Trial trial = step(t, y, slope, h);
    const Value error = in_tolerances(h * weighted(error_weights, trial.slopes), maximum(abs(y), abs(trial.y)));
    const Value is_accepted = error <= 1, has_arrived = is_accepted && is_last;
    const Value factor = where(isnan(error), 0.2, clip(0.9 * pow(maximum(error, 1e-10), -0.2), 0.2, 10));
    const Value next_size = stop_gradient(maximum(abs(h) * factor, where(has_arrived, size, 0)));

    // A rejected step may have overflowed, so derivatives go through one of size 0 in its place.
    const Value taken = where(is_accepted, h, 0);
    const Trial twin = step(t, y, slope, taken);
    return {t + taken, apply_op(WithDerivativesOf{}, {where(is_accepted, trial.y, y), twin.y}),
            apply_op(WithDerivativesOf{}, {where(is_accepted, trial.slopes.back(), slope), twin.slopes.back()}),
            next_size, has_arrived};
  }

 private:
  struct Trial {
    Value y;
    Values slopes;
  };

  Trial step(V t, V y, V first_slope, V h) const {
    Trial trial{y, {first_slope}};
    for (size_t k = 1; k < stage_count; ++k) {
      trial.y = y + h * weighted(stage_weights[k], trial.slopes);
      trial.slopes.push_back(slope(t + stage_times[k] * h, trial.y));
    }
    return trial;
  }

  /// The root mean square of `change`, in units of what is tolerated at this magnitude.
  Value in_tolerances(V change, V magnitude) const {
    const Value ratio = where(change == 0, 0, change / (absolute_ + relative_ * magnitude));
    return sqrt(sum(square(ratio)) / max(change.type().count(), 1));
  }

  Closure f_;
  double relative_, absolute_;
};

}  // namespace
}  // namespace detail

Value solve_ode(const GraphFunction& f, const Located& start, const Value& times, const OdeOptions& options) {
  using namespace detail;
  const std::string line = at_line(start.where);
  const Graph graph = start.graph();
  const DType dtype = start.dtype();
  ids_in(graph, {times}, "solve_ode");
  require(dtype == f32 || dtype == f64, "solve_ode: takes float32 or float64, not {}{}", start.type(), line);
  require(times.rank() == 1 && times.dim(0).may_reach(1) && is_of(times.dtype(), reals),
          "solve_ode: the times must be a list of at least one, not {}{}", times.type(), line);
  require(options.relative_tolerance.value_or(0) >= 0 && options.absolute_tolerance.value_or(0) >= 0,
          "solve_ode: a tolerance is negative{}", line);
  const Closure closure = trace(graph, {{dtype, {}}, start.type()}, [&](const Values& at) { return f.call(at); },
                                {"solve_ode", start.where, true});
  const std::vector<TensorType> rates = closure.function.types(closure.function.outputs);
  require(rates.size() == 1 && types_may_equal(rates[0], start.type()),
          "solve_ode: the function must give {}, not {}{}", start.type(), rates, line);

  const CallerScope caller(start);
  const Stepper stepper(closure, dtype, options);
  const Value all_times = cast(times, dtype), first_time = select(all_times, 0, 0),
              first_slope = stepper.slope(first_time, start);
  const auto interval = [&](const Values& state, const Values& end) {
    const Values last = repeat_while(
        followed_by(state, {zeros(graph, {}, boolean)}), [](const Values& now) { return !now.back(); },
        [&](const Values& now) { return stepper.attempt(now, end[0]); }, options.max_steps,
        "solve_ode has not reached its next time");
    return ScanResult{{end[0], last[1], last[2], last[3]}, {last[1]}};
  };
  const Value later =
      scan({first_time, start, first_slope, stepper.first_size(start, first_slope)}, slice(all_times, 1, {}), interval)
          .outputs[0];
  return reshaped(concat({unsqueeze(start, {0}), later}), joined({times.dim(0)}, start.shape()));
}

}  // namespace weft
