#include "weft/nn/optim/optim.h"

#include "weft/autograd/grad.h"
#include "weft/nn/optim/trainable.h"
#include "weft/ops/layers/adam.h"
#include "weft/ops/ops.h"

namespace weft::optim {
namespace {

using detail::at_line;
using detail::require_amount;

/// 16-bit floats would overflow as they are squared.
Value widened(const Value& x) { return detail::is_half(x.dtype()) ? cast(x, f32) : x; }

Values clipped(Values gradients, double limit) {
  Value total;
  for (const Value& gradient : gradients) {
    const Value part = cast(sum(square(is_complex(gradient.dtype()) ? abs(gradient) : widened(gradient))), f64);
    total = total.defined() ? total + part : part;
  }
  const Value factor = minimum(limit / (sqrt(total) + 1e-6), 1);
  for (Value& gradient : gradients) gradient *= cast(factor, gradient.dtype());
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
      lr_(Tensor(f64, {}), "lr"),
      steps_(Tensor(f64, {}), "step"),
      state_{{"lr", lr_}, {"step", steps_}} {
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
  if (options_.accumulate > 1) {
    summed_ = state_.emplace_back("summed", Parameter(Tensor(i64, {}), "summed")).second;
    sums_ = add_moments("gradient_sum");
  }
}

int64_t Optimizer::steps() const { return steps_.value().item<int64_t>(); }

double Optimizer::lr() const { return lr_.value().item<double>(); }

void Optimizer::set_lr(double lr) const {
  require_amount(name_, "the learning rate", lr);
  lr_.set(Tensor::full(f64, {}, lr));
}

Optimizer::~Optimizer() = default;

Updates Optimizer::minimize(const Located& loss) const {
  detail::require_loss(name_, loss);
  return step(grad({loss, loss.where}, parameters_), loss.where);
}

Updates Optimizer::step(const Values& gradients, Location where) const {
  require(gradients.size() == parameters_.size(), "{}: there are {} gradients for {} parameters{}", name_,
          gradients.size(), parameters_.size(), at_line(where));
  for (size_t k = 0; k < gradients.size(); ++k) {
    const TensorType type = parameters_[k].type();
    if (gradients[k].dtype() != type.dtype || !detail::may_equal(gradients[k].shape(), type.shape)) {
      fail("{}: gradient {} is {}, but \"{}\" is {}{}", name_, k, gradients[k].type(), parameters_[k].name(), type,
           at_line(where));
    }
  }
  const Graph graph = gradients[0].graph();
  const CallerScope caller(graph, where);
  const NameScope scope(graph, name_);
  return options_.accumulate > 1 ? accumulated(gradients) : stepped(gradients);
}

Updates Optimizer::stepped(const Values& gradients) const {
  const Graph graph = gradients[0].graph();
  const Values used = options_.clip_norm ? clipped(gradients, *options_.clip_norm) : gradients;
  const Value steps = graph.read(steps_), count = steps + 1;
  Value lr = graph.read(lr_);
  if (options_.schedule) {
    const Value factor = options_.schedule(steps);
    require(factor.type() == lr.type(), "{}: the schedule gives {}, not {}", name_, factor.type(), lr.type());
    lr *= factor;
  }
  Updates all = assign(steps_, count);
  size_t k = 0;
  for (const Group& group : groups_) {
    const Value own_lr = group.lr_factor != 1 ? lr * group.lr_factor : lr;
    for (const Parameter& parameter : group.parameters) {
      all += update({k, graph.read(parameter), used[k], own_lr, group.weight_decay.value_or(weight_decay_), count});
      ++k;
    }
  }
  return all;
}

Updates Optimizer::accumulated(const Values& gradients) const {
  const Graph graph = gradients[0].graph();
  const Value summed = graph.read(summed_) + 1, due = summed >= options_.accumulate;
  Updates all = assign(summed_, where(due, 0, summed));
  Values means;
  for (size_t k = 0; k < gradients.size(); ++k) {
    const Value total = gradients[k] + sums_[k];
    all += assign(sums_[k], where(due, 0, total));
    means.push_back(total / options_.accumulate);
  }
  const Updates step = stepped(means);
  for (const Updates::Write& write : step.writes()) all += assign(write.target, where(due, write.value, write.target));
  return all;
}

Parameters Optimizer::add_moments(const std::string& name) {
  Parameters moments;
  for (const Parameter& parameter : parameters_) {
    const TensorType type = parameter.type();
    moments.emplace_back(Tensor(type.dtype, detail::sizes_of(type.shape)), parameter.name() + "." + name);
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
  return all + assign(parameters()[turn.index], turn.weight - cast(turn.lr, direction.dtype()) * direction);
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
  // Plans merge these factors, which are the same for a whole group.
  const DType real = detail::real_dtype(turn.weight.dtype());
  const Value step_size = cast(turn.lr / (1 - pow(options_.beta1, turn.count)), real);
  const Value correction = cast(rsqrt(1 - pow(options_.beta2, turn.count)), real);
  const Values next = apply_all(detail::AdamStep{options_.beta1, options_.beta2, options_.epsilon},
                                {turn.weight, graph.read(mean), graph.read(square),
                                 decayed(turn.gradient, turn.weight, turn.weight_decay), step_size, correction});
  return assign(parameters()[turn.index], next[0]) + assign(mean, next[1]) + assign(square, next[2]);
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
  return all + assign(parameters()[turn.index], turn.weight - cast(turn.lr, direction.dtype()) * direction);
}

}  // namespace weft::optim
