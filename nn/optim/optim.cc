#include "weft/nn/optim/optim.h"

#include <algorithm>
#include <cmath>

#include "weft/core/graph/node.h"
#include "weft/nn/optim/trainable.h"
#include "weft/ops/layers/adam.h"
#include "weft/ops/ops.h"

namespace weft::optim {
namespace {

using detail::at_line;
using detail::require_amount;

DType widened(DType dtype) { return is_half(dtype) ? f32 : dtype; }
Value widened(const Value& x) { return x.defined() ? cast(x, widened(x.dtype())) : x; }

Values clipped(Values gradients, double limit) {
  Values norms;
  for (const Value& gradient : gradients) {
    if (!gradient.defined()) continue;
    const Value real = is_complex(gradient.dtype()) ? abs(gradient) : gradient;
    // No square of a float32 overflows a float64, so one pass will do.
    norms.push_back(real.dtype() == f64 ? norm(real) : sqrt(sum(square(cast(real, f64)))));
  }
  // The factor itself could underflow.
  const Value root = sqrt(minimum(limit / (norm(stack(norms)) + 1e-6), 1));
  for (Value& gradient : gradients) {
    if (gradient.defined()) gradient = gradient * cast(root, gradient.dtype()) * cast(root, gradient.dtype());
  }
  return gradients;
}

Value decayed(const Value& gradient, const Value& weight, double weight_decay) {
  return weight_decay != 0 ? gradient + weight_decay * weight : gradient;
}

/// The two parts of a complex number are parameters of their own.
Value partwise(const Value& a, const Value& b, const std::function<Value(const Value&, const Value&)>& function) {
  return is_complex(a.dtype()) ? complex(function(real(a), real(b)), function(imag(a), imag(b))) : function(a, b);
}

}  // namespace

Optimizer::Optimizer(std::string name, const std::vector<Group>& groups, double lr, double weight_decay,
                     StepOptions options)
    : name_(std::move(name)),
      groups_(groups),
      weight_decay_(weight_decay),
      options_(std::move(options)),
      lr_(add_state("lr", Tensor(f64, {}))),
      steps_(add_state("step", Tensor(f64, {}))) {
  for (const Group& group : groups) {
    require_amount(name_, "lr_factor", group.lr_factor);
    require_amount(name_, "weight_decay", group.weight_decay.value_or(weight_decay));
    parameters_.insert(parameters_.end(), group.parameters.begin(), group.parameters.end());
  }
  detail::require_trainable(name_, parameters_);
  set_lr(lr);
  require(options_.clip_norm.value_or(1) > 0, "{}: clip_norm must be positive, not {}", name_,
          options_.clip_norm.value_or(1));
  require(options_.accumulate > 0, "{}: accumulate must be positive, not {}", name_, options_.accumulate);
  const Tensor none(f64, {std::ssize(parameters_)});
  skipped_steps_ = add_state("skipped_steps", none);
  if (options_.accumulate > 1) {
    summed_ = add_state("summed", Tensor(i64, {}));
    skipped_runs_ = add_state("skipped_runs", none);
    sums_ = add_moments("gradient_sum");
  }
}

const NamedParameters& Optimizer::state() const {
  require_not_moved("Optimizer");
  return state_;
}

int64_t Optimizer::steps() const { return steps_.value().item<int64_t>(); }

double Optimizer::lr() const { return lr_.value().item<double>(); }

void Optimizer::set_lr(double lr) const {
  require_amount(name_, "the learning rate", lr);
  lr_.set(Tensor::full(f64, {}, lr));
}

Values Optimizer::gradients(const Located& loss) const {
  require_not_moved("Optimizer");
  return detail::reached_gradients(name_, loss, parameters_);
}

Updates Optimizer::step(const Values& gradients, Location where) const {
  require_not_moved("Optimizer");
  require(gradients.size() == parameters_.size(), "{}: there are {} gradients for {} parameters{}", name_,
          gradients.size(), parameters_.size(), at_line(where));
  const auto first = std::ranges::find_if(gradients, &Value::defined);
  require(first != gradients.end(), "{}: every gradient is undefined{}", name_, at_line(where));
  const Graph graph = first->graph();
  const CallerScope caller(graph, where);
  const NameScope scope(graph, name_);
  Values wide;
  Tensor missing(f64, {std::ssize(gradients)});
  for (size_t k = 0; k < gradients.size(); ++k) {
    const TensorType type = parameters_[k].type();
    if (!gradients[k].defined()) {
      missing.set(k, 1);
    } else if (!detail::types_may_equal(gradients[k].type(), type)) {
      fail("{}: gradient {} is {}, but \"{}\" is {}{}", name_, k, gradients[k].type(), parameters_[k].name(), type,
           at_line(where));
    }
    wide.push_back(widened(gradients[k]));
  }
  if (options_.accumulate > 1) return accumulated(wide, graph.constant(missing));
  Updates all = stepped(graph, wide, {});
  all += assign(steps_, graph.read(steps_) + 1);
  if (!std::ranges::all_of(wide, &Value::defined))
    all += assign(skipped_steps_, graph.constant(missing) + skipped_steps_);
  return all;
}

Value Optimizer::rate(const Graph& graph) const {
  Value lr = graph.read(lr_);
  if (!options_.schedule) return lr;
  const Value factor = options_.schedule(graph.read(steps_));
  require(factor.type() == lr.type(), "{}: the schedule gives {}, not {}", name_, factor.type(), lr.type());
  return lr * factor;
}

/// `taken`, if it is defined, says for each parameter whether this run steps it.
Updates Optimizer::stepped(const Graph& graph, const Values& gradients, const Value& taken) const {
  const Values used = options_.clip_norm ? clipped(gradients, *options_.clip_norm) : gradients;
  const Value lr = rate(graph), counts = graph.read(steps_) + 1 - skipped_steps_;
  Updates all;
  size_t k = 0;
  for (const Group& group : groups_) {
    const int64_t size = std::ssize(group.parameters);
    const Value own_lr = group.lr_factor != 1 ? lr * group.lr_factor : lr;
    const Value own_counts = groups_.size() > 1 ? slice(counts, k, k + size) : counts;
    for (int64_t place = 0; place < size; ++place, ++k) {
      if (!used[k].defined()) continue;
      const Updates own =
          update({k, widened(graph.read(parameters_[k])), used[k], own_lr, group.weight_decay.value_or(weight_decay_),
                  select(own_counts, 0, place), own_counts, place});
      for (const auto& [target, value, line] : own.writes()) {
        all += assign(target, {taken.defined() ? where(select(taken, 0, k), value, target) : value, line});
      }
    }
  }
  return all;
}

/// Other Programs may add to the same sums, so only a run can tell which parameters a step has reached.
Updates Optimizer::accumulated(Values gradients, const Value& missing) const {
  const Graph graph = missing.graph();
  const Value summed = graph.read(summed_) + 1, due = summed >= options_.accumulate;
  const Value skipped = missing + skipped_runs_, reached = skipped < options_.accumulate;
  Updates all = assign(summed_, where(due, 0, summed)) + assign(skipped_runs_, where(due, 0, skipped)) +
                assign(steps_, cast(due, f64) + steps_) +
                assign(skipped_steps_, cast(due && !reached, f64) + skipped_steps_);
  for (size_t k = 0; k < gradients.size(); ++k) {
    const Value total = gradients[k].defined() ? gradients[k] + sums_[k] : graph.read(sums_[k]);
    all += assign(sums_[k], where(due, 0, total));
    gradients[k] = total / options_.accumulate;
  }
  return all += stepped(graph, gradients, due && reached);
}

Updates Optimizer::assign_weight(const Turn& turn, const Value& weight) const {
  return assign(parameters_[turn.index], cast(weight, parameters_[turn.index].type().dtype));
}

Parameter Optimizer::add_state(const std::string& name, const Tensor& initial) {
  return state_.emplace_back(name, Parameter(initial, name)).second;
}

Parameters Optimizer::add_moments(const std::string& name) {
  Parameters moments;
  for (const Parameter& parameter : parameters_) {
    const TensorType type = parameter.type();
    moments.emplace_back(Tensor(widened(type.dtype), sizes_of(type.shape)), parameter.name() + "." + name);
    state_.emplace_back(detail::message("{}.{}", moments.size() - 1, name), moments.back());
  }
  return moments;
}

SGD::SGD(const std::vector<Group>& groups, const SGDOptions& options, const StepOptions& step)
    : Optimizer("SGD", groups, options.lr, options.weight_decay, step), options_(options) {
  require_amount("SGD", "momentum", options.momentum);
  require(!options.nesterov || options.momentum > 0, "SGD: nesterov needs a momentum");
  if (options.momentum != 0) velocities_ = add_moments("momentum_buffer");
}

Updates SGD::update(const Turn& turn) const {
  Updates all;
  Value direction = decayed(turn.gradient, turn.weight, turn.weight_decay);
  if (!velocities_.empty()) {
    const Value velocity = options_.momentum * direction.graph().read(velocities_[turn.index]) + direction;
    all += assign(velocities_[turn.index], velocity);
    direction = options_.nesterov ? direction + options_.momentum * velocity : velocity;
  }
  return all + assign_weight(turn, turn.weight - cast(turn.lr, direction.dtype()) * direction);
}

Adam::Adam(const char* name, const std::vector<Group>& groups, const AdamOptions& options, const StepOptions& step)
    : Optimizer(name, groups, options.lr, options.weight_decay, step),
      options_(options),
      means_(add_moments("exp_avg")),
      squares_(add_moments("exp_avg_sq")) {
  require(options.beta1 >= 0 && options.beta1 < 1 && options.beta2 >= 0 && options.beta2 < 1,
          "{}: the betas must be in [0, 1), not {} and {}", name, options.beta1, options.beta2);
  require_amount(name, "epsilon", options.epsilon);
}

Updates Adam::update(const Turn& turn) const {
  const Graph graph = turn.weight.graph();
  const Parameter &mean = means_[turn.index], &square = squares_[turn.index];
  // Plans merge all but the selections for a whole group. A beta of 0 has no finite logarithm.
  const auto bias = [&](double beta) { return 1 - exp(turn.counts * std::max(std::log(beta), -1e3)); };
  const auto own = [&](const Value& all) { return select(cast(all, real_dtype(turn.weight.dtype())), 0, turn.place); };
  const Value step_size = own(turn.lr / bias(options_.beta1)), correction = own(rsqrt(bias(options_.beta2)));
  const Values next = apply_all(detail::AdamStep{options_.beta1, options_.beta2, options_.epsilon},
                                {turn.weight, graph.read(mean), graph.read(square),
                                 decayed(turn.gradient, turn.weight, turn.weight_decay), step_size, correction});
  return assign_weight(turn, next[0]) + assign(mean, next[1]) + assign(square, next[2]);
}

AdamW::AdamW(const std::vector<Group>& groups, const AdamWOptions& options, const StepOptions& step)
    : Adam("AdamW", groups, {options.lr, options.beta1, options.beta2, options.epsilon, options.weight_decay}, step) {}

Updates AdamW::update(const Turn& turn) const {
  Turn shrunk = turn;
  if (turn.weight_decay != 0) shrunk.weight *= cast(1 - turn.lr * turn.weight_decay, turn.weight.dtype());
  shrunk.weight_decay = 0;
  return Adam::update(shrunk);
}

RMSprop::RMSprop(const std::vector<Group>& groups, const RMSpropOptions& options, const StepOptions& step)
    : Optimizer("RMSprop", groups, options.lr, options.weight_decay, step),
      options_(options),
      squares_(add_moments("square_avg")) {
  require(options.alpha >= 0 && options.alpha < 1, "RMSprop: alpha must be in [0, 1), not {}", options.alpha);
  require_amount("RMSprop", "epsilon", options.epsilon);
  require_amount("RMSprop", "momentum", options.momentum);
  if (options.centered) means_ = add_moments("grad_avg");
  if (options.momentum != 0) velocities_ = add_moments("momentum_buffer");
}

Updates RMSprop::update(const Turn& turn) const {
  const Graph graph = turn.weight.graph();
  Updates all;
  const auto blend = [&](const Parameters& moments, double kept, const Value& added) {
    Value next = kept * graph.read(moments[turn.index]) + added;
    all += assign(moments[turn.index], next);
    return next;
  };
  const auto squared = [](const Value& x) { return partwise(x, x, std::multiplies()); };
  const Value gradient = decayed(turn.gradient, turn.weight, turn.weight_decay);
  Value spread = blend(squares_, options_.alpha, (1 - options_.alpha) * squared(gradient));
  if (!means_.empty()) spread -= squared(blend(means_, options_.alpha, (1 - options_.alpha) * gradient));
  // Rounding can take the variance of a steady gradient below 0.
  Value direction = partwise(gradient, spread, [&](const Value& g, const Value& s) {
    return g / (sqrt(options_.centered ? relu(s) : s) + options_.epsilon);
  });
  if (!velocities_.empty()) direction = blend(velocities_, options_.momentum, direction);
  return all + assign_weight(turn, turn.weight - cast(turn.lr, direction.dtype()) * direction);
}

}  // namespace weft::optim
