#include "weft/nn/optim/lbfgs.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include <Eigen/Core>

#include "weft/core/graph/node.h"
#include "weft/core/graph/parameter_state.h"
#include "weft/core/tensor/visit_dtype.h"
#include "weft/nn/optim/trainable.h"
#include "weft/ops/create/constants.h"

namespace weft::optim {
namespace {

using Stop = LBFGSResult::Stop;
using Vector = Eigen::VectorXd;

template <class T>
auto as_vector(std::span<T> elements) {
  using Plain = Eigen::VectorX<std::remove_const_t<T>>;
  return Eigen::Map<std::conditional_t<std::is_const_v<T>, const Plain, Plain>>(elements.data(), std::ssize(elements));
}

/// All parameters as one vector, with the loss and the gradient there.
struct Point {
  Vector x, gradient;
  double loss = 0;
};

/// The user's objective as a function of one vector.
class Problem {
 public:
  Problem(const Parameters& parameters, const LBFGS::Objective& objective)
      : parameters_(parameters), objective_(objective) {
    for (const Parameter& parameter : parameters) size_ += values_.emplace_back(parameter.value()).count();
  }

  Point evaluate() {
    ++evaluations;
    const std::vector<Tensor> results = objective_();
    require(results.size() == values_.size() + 1, "LBFGS: the objective gives {} tensors, not a loss and {} gradients",
            results.size(), values_.size());
    require(results[0].count() == 1, "LBFGS: the loss must be one float, not {}", results[0].type());
    for (size_t k = 0; k < values_.size(); ++k) {
      require(results[k + 1].type() == values_[k].type(), "LBFGS: gradient {} is {}, but \"{}\" is {}", k,
              results[k + 1].type(), parameters_[k].name(), values_[k].type());
    }
    return {joined(values_), joined(std::span(results).subspan(1)), results[0].item<double>()};
  }

  /// Sets the parameters, rounded to their dtypes.
  void move_to(const Vector& x) {
    int64_t start = 0;
    for (size_t k = 0; k < values_.size(); start += values_[k++].count()) {
      detail::visit_real(values_[k].dtype(), [&]<class T>(T) {
        as_vector(values_[k].data<T>()) = x.segment(start, values_[k].count()).cast<T>();
      });
      parameters_[k].set(values_[k]);
    }
  }

  int64_t evaluations = 0;

 private:
  Vector joined(std::span<const Tensor> tensors) const {
    Vector all(size_);
    int64_t start = 0;
    for (const Tensor& tensor : tensors) {
      detail::visit_real(tensor.dtype(), [&]<class T>(T) {
        all.segment(start, tensor.count()) = as_vector(tensor.data<T>()).template cast<double>();
      });
      start += tensor.count();
    }
    return all;
  }

  const Parameters& parameters_;
  const LBFGS::Objective& objective_;
  std::vector<Tensor> values_;
  int64_t size_ = 0;
};

/// The elements of a parameter, to be changed in place: the history is too large to copy at each step.
template <class T>
T* in_place(const Parameter& parameter) {
  detail::ParameterState& state = detail::Access::state(parameter);
  auto& host = state.replica_on(nullptr);
  state.refresh(host);
  state.mark_written(host);
  return reinterpret_cast<T*>(host.memory.get());
}

/// A ring of the latest moves, and of the changes of the gradient that came with them.
class History {
 public:
  History(const Parameter& moves, const Parameter& changes, const Parameter& recorded)
      : moves_(columns(moves)),
        changes_(columns(changes)),
        recorded_(*in_place<int64_t>(recorded)),
        curvatures_(moves_.cols()) {
    require(recorded_ >= 0, "LBFGS: its state is damaged: it has recorded {} steps", recorded_);
    for (int64_t k = 0; k < size(); ++k) curvatures_[k] = moves_.col(k).dot(changes_.col(k));
  }

  int64_t size() const { return std::min<int64_t>(recorded_, moves_.cols()); }
  void clear() { recorded_ = 0; }

  void record(const Point& from, const Point& to) {
    const Vector move = to.x - from.x, change = to.gradient - from.gradient;
    // A pair without positive curvature would make later directions climb.
    if (!(move.dot(change) > 1e-10 * move.norm() * change.norm())) return;
    const int64_t k = recorded_++ % moves_.cols();
    moves_.col(k) = move;
    changes_.col(k) = change;
    curvatures_[k] = moves_.col(k).dot(changes_.col(k));
  }

  /// The two-loop recursion.
  Vector direction(const Vector& gradient) const {
    const auto column = [&](int64_t age) { return (recorded_ - 1 - age) % moves_.cols(); };
    Vector direction = -gradient, shares(size());
    for (int64_t age = 0; age < size(); ++age) {
      shares[age] = moves_.col(column(age)).dot(direction) / curvatures_[column(age)];
      direction -= shares[age] * changes_.col(column(age));
    }
    if (size() > 0) direction *= curvatures_[column(0)] / changes_.col(column(0)).squaredNorm();
    for (int64_t age = size() - 1; age >= 0; --age) {
      const int64_t k = column(age);
      direction += (shares[age] - changes_.col(k).dot(direction) / curvatures_[k]) * moves_.col(k);
    }
    return direction;
  }

 private:
  using Columns = Eigen::Map<Eigen::MatrixXd>;

  static Columns columns(const Parameter& rows) {
    return {in_place<double>(rows), rows.type().dim(1).value(), rows.type().dim(0).value()};
  }

  Columns moves_, changes_;
  int64_t& recorded_;
  Vector curvatures_;
};

/// The loss and its slope, some way along a line.
struct LinePoint {
  double step, loss, slope;
};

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

/// Finds a point that meets the strong Wolfe conditions, by algorithms 3.5 and 3.6 of Nocedal and Wright's Numerical
/// Optimization. Failing that, it gives the lowest point that it saw, which may be `start`.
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

/// A lower point along the history's direction, or `from` itself. The parameters are left there.
Point descend(Problem& problem, const History& history, const Point& from) {
  const Vector direction = history.direction(from.gradient);
  const double slope = from.gradient.dot(direction);
  if (!(slope < 0)) return from;
  std::map<double, Point> seen{{0, from}};
  const auto probe = [&](double step) {
    problem.move_to(from.x + step * direction);
    try {
      const Point& point = seen[step] = problem.evaluate();
      return LinePoint{step, point.loss, point.gradient.dot(direction)};
    } catch (const NumericalError&) {
      return LinePoint{step, NAN, NAN};
    }
  };
  try {
    // Without a history the direction has no scale.
    const double first_step = history.size() > 0 ? 1 : std::min(1.0, 1 / direction.norm());
    const Point& found = seen.at(search_line(probe, {0, from.loss, slope}, first_step).step);
    problem.move_to(found.x);
    return found;
  } catch (...) {
    problem.move_to(from.x);
    throw;
  }
}

}  // namespace

std::string to_string(Stop stop) {
  constexpr std::array phrases{"the gradient is small", "the loss has stopped changing", "the iterations are used up",
                               "no step lowers the loss", "the loss or its gradient is not finite"};
  return phrases.at(static_cast<size_t>(stop));
}

LBFGS::LBFGS(Parameters parameters, const LBFGSOptions& options)
    : parameters_(std::move(parameters)), options_(options) {
  detail::require_trainable("LBFGS", parameters_);
  require(options.history > 0, "LBFGS: the history must be positive, not {}", options.history);
  detail::require_amount("LBFGS", "gradient_tolerance", options.gradient_tolerance);
  detail::require_amount("LBFGS", "loss_tolerance", options.loss_tolerance);
  int64_t size = 0;
  for (const Parameter& parameter : parameters_) {
    const TensorType type = parameter.type();
    require(type.dtype == f32 || type.dtype == f64, "LBFGS: \"{}\" is {}, not f32 or f64", parameter.name(), type);
    size += type.count().value();
  }
  const Tensor empty(f64, {options.history, size});
  moves_ = Parameter(empty, "moves");
  gradient_changes_ = Parameter(empty, "gradient_changes");
  recorded_ = Parameter(Tensor(i64, {}), "recorded");
}

Values LBFGS::loss_and_gradients(const Located& loss) const {
  require_not_moved("LBFGS");
  Values outputs = detail::reached_gradients("LBFGS", loss, parameters_);
  for (size_t k = 0; k < outputs.size(); ++k) {
    if (!outputs[k].defined()) outputs[k] = zeros_like(loss.graph().read(parameters_[k]));
  }
  outputs.insert(outputs.begin(), loss);
  return outputs;
}

LBFGSResult LBFGS::minimize(const Objective& objective, int64_t iterations) const {
  require_not_moved("LBFGS");
  require(objective != nullptr && iterations >= 0,
          "LBFGS: it needs an objective, and iterations that are not negative");
  Problem problem(parameters_, objective);
  History history(moves_, gradient_changes_, recorded_);
  Point point = problem.evaluate();
  int64_t done = 0;
  const auto stopped = [&](Stop stop) { return LBFGSResult{stop, point.loss, done, problem.evaluations}; };
  if (!std::isfinite(point.loss) || !point.gradient.allFinite()) return stopped(Stop::not_finite);
  while ((point.gradient.array().abs() > options_.gradient_tolerance).any()) {
    if (done == iterations) return stopped(Stop::iteration_limit);
    Point next = descend(problem, history, point);
    const double gain = point.loss - next.loss;
    if (gain == 0) {
      if (history.size() == 0) return stopped(Stop::no_descent);
      history.clear();  // The gradient itself gets a last try.
      continue;
    }
    history.record(point, next);
    point = std::move(next);
    ++done;
    if (gain <= options_.loss_tolerance * std::abs(point.loss)) return stopped(Stop::small_change);
  }
  return stopped(Stop::small_gradient);
}

void LBFGS::reset() const { recorded_.set(Tensor(i64, {})); }

NamedParameters LBFGS::state() const {
  require_not_moved("LBFGS");
  return {{"moves", moves_}, {"gradient_changes", gradient_changes_}, {"recorded", recorded_}};
}

}  // namespace weft::optim
