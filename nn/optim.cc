#include "weft/nn/optim.h"

#include <cmath>

#include "weft/autograd/grad.h"
#include "weft/core/graph/node.h"
#include "weft/ops/layers/adam.h"
#include "weft/ops/ops.h"

namespace weft::optim {
namespace {

using detail::at_line;

Value decayed(const Value& gradient, const Value& weight, double weight_decay) {
  return weight_decay != 0 ? gradient + weight_decay * weight : gradient;
}

}  // namespace

Optimizer::Optimizer(const char* name, Parameters parameters, double lr)
    : name_(name), parameters_(std::move(parameters)), lr_(Tensor(f64, {}), "lr") {
  require(!parameters_.empty(), "{}: there are no parameters", name);
  for (const Parameter& parameter : parameters_) {
    require(is_inexact(parameter.type().dtype), "{}: \"{}\" is {}, which has no gradient", name, parameter.name(),
            parameter.type());
  }
  set_lr(lr);
}

void Optimizer::set_lr(double lr) const {
  require(std::isfinite(lr) && lr >= 0, "{}: the learning rate must be finite and not negative, not {}", name_, lr);
  lr_.set(Tensor::full(f64, {}, lr));
}

Updates Optimizer::minimize(const Located& loss) const {
  if (!is_float(loss.dtype()) || loss.type().count() != 1) {
    fail("{}: the loss must be one float, not {}{}", name_, loss.type(), at_line(loss.where));
  }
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
  return updates(gradients, graph.read(lr_));
}

Parameters Optimizer::zeros_for_each(const char* suffix) const {
  Parameters state;
  for (const Parameter& parameter : parameters_) {
    const TensorType type = parameter.type();
    state.emplace_back(Tensor(type.dtype, detail::sizes_of(type.shape)), parameter.name() + "." + suffix);
  }
  return state;
}

SGD::SGD(Parameters parameters, const SGDOptions& options)
    : Optimizer("SGD", std::move(parameters), options.lr),
      options_(options),
      velocities_(options.momentum != 0 ? zeros_for_each("momentum_buffer") : Parameters()) {
  require(options.momentum >= 0 && options.weight_decay >= 0,
          "SGD: momentum {} and weight_decay {} may not be negative", options.momentum, options.weight_decay);
  require(!options.nesterov || options.momentum > 0, "SGD: nesterov needs a momentum");
}

Updates SGD::updates(const Values& gradients, const Value& lr) const {
  Updates all;
  for (size_t k = 0; k < gradients.size(); ++k) {
    const Value weight = lr.graph().read(parameters()[k]);
    Value direction = decayed(gradients[k], weight, options_.weight_decay);
    if (!velocities_.empty()) {
      const Value velocity = options_.momentum * lr.graph().read(velocities_[k]) + direction;
      all += assign(velocities_[k], velocity);
      direction = options_.nesterov ? direction + options_.momentum * velocity : velocity;
    }
    all += assign(parameters()[k], weight - cast(lr, weight.dtype()) * direction);
  }
  return all;
}

Adam::Adam(Parameters parameters, const AdamOptions& options)
    : Optimizer("Adam", std::move(parameters), options.lr),
      options_(options),
      steps_(Tensor(f64, {}), "step"),
      means_(zeros_for_each("exp_avg")),
      squares_(zeros_for_each("exp_avg_sq")) {
  require(options.beta1 >= 0 && options.beta1 < 1 && options.beta2 >= 0 && options.beta2 < 1,
          "Adam: the betas must be in [0, 1), not {} and {}", options.beta1, options.beta2);
  require(options.epsilon >= 0 && options.weight_decay >= 0, "Adam: epsilon {} and weight_decay {} may not be negative",
          options.epsilon, options.weight_decay);
}

Updates Adam::updates(const Values& gradients, const Value& lr) const {
  const Graph graph = lr.graph();
  const Value count = graph.read(steps_) + 1;
  const Value step_size = lr / (1 - pow(options_.beta1, count)), correction = rsqrt(1 - pow(options_.beta2, count));
  const detail::AdamStep op{options_.beta1, options_.beta2, options_.epsilon};
  Updates all = assign(steps_, count);
  for (size_t k = 0; k < gradients.size(); ++k) {
    const Value weight = graph.read(parameters()[k]);
    const DType real = detail::real_dtype(weight.dtype());
    const Values next = apply_all(
        op, {weight, graph.read(means_[k]), graph.read(squares_[k]),
             decayed(gradients[k], weight, options_.weight_decay), cast(step_size, real), cast(correction, real)});
    all += assign(parameters()[k], next[0]) + assign(means_[k], next[1]) + assign(squares_[k], next[2]);
  }
  return all;
}

}  // namespace weft::optim
