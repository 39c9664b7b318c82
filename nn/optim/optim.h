// Optimizers are part of the graph: they turn a loss into Updates. Their rules and their defaults are PyTorch's.
// A 16-bit weight has float32 moments, and its step is computed in float32 and rounded once.
#pragma once

#include "weft/nn/module.h"
#include "weft/nn/optim/schedule.h"

namespace weft::optim {

/// Parameters that are trained otherwise than the rest.
struct Group {
  Parameters parameters;
  /// Their learning rate is the optimizer's times this.
  double lr_factor = 1;
  /// In place of the optimizer's.
  std::optional<double> weight_decay{};
};

/// What every optimizer can do around its own rule.
struct StepOptions {
  Schedule schedule{};
  /// Gradients whose joint Euclidean norm is larger than this are scaled down to it.
  std::optional<double> clip_norm{};
  /// Only every nth run takes a step, along the mean of the gradients since the last.
  int64_t accumulate = 1;
};

/// What optimizers share. Their state lives in Parameters, so several Programs can share one optimizer.
///
/// A parameter without a gradient is skipped: it does not decay, its moments stay, and the step does not count for it.
/// With `accumulate`, one is skipped if none of the step's runs gave it a gradient.
class Optimizer : public nn::Stateful {
 public:
  /// The updates of one step down the gradient of `loss`: `step(gradients(loss))`.
  [[nodiscard]] Updates minimize(const Located& loss) const { return step(gradients(loss), loss.where); }
  /// The gradient of `loss` for each of `parameters()`, undefined where the loss does not reach one. Throws unless the
  /// loss is one float that reaches some parameter.
  Values gradients(const Located& loss) const;
  /// The updates of one step along the caller's gradients, one of its type for each of `parameters()`. They may be any
  /// Values, such as inputs of the graph. An undefined one skips its parameter, and zeros do not.
  [[nodiscard]] Updates step(const Values& gradients, Location where = {}) const;

  /// Those of all groups, in order.
  const Parameters& parameters() const { return parameters_; }
  /// What a checkpoint holds of it: the learning rate, the counts of steps and the moments.
  const NamedParameters& state() const;
  /// The number of steps taken so far.
  int64_t steps() const;

  /// The learning rate, before the factors of the schedule and the groups.
  double lr() const;
  /// Changes it from the next run on. No Program needs compiling again.
  void set_lr(double lr) const;

 protected:
  /// What a rule is given for one parameter.
  struct Turn {
    size_t index;            ///< Among `parameters()`.
    Value weight, gradient;  ///< 16-bit floats come as float32.
    Value lr;                ///< 0-D f64
    double weight_decay;
    Value count;  ///< 0-D f64: the number of this step for this parameter, from 1.
    /// The same for its whole group, and its place in that. What a rule computes from these takes no kernel for each
    /// parameter.
    Value counts;
    int64_t place;
  };

  /// Throws if a parameter is frozen, listed twice or not of floats, or if an option is out of range.
  Optimizer(std::string name, const std::vector<Group>& groups, double lr, double weight_decay, StepOptions options);

  /// The writes to one parameter and to its moments.
  virtual Updates update(const Turn& turn) const = 0;
  /// The write of `weight` to the turn's parameter, rounded to its dtype.
  Updates assign_weight(const Turn& turn, const Value& weight) const;
  /// Adds to the state, for each parameter, zeros of the type that its turns have.
  Parameters add_moments(const std::string& name);

 private:
  Parameter add_state(const std::string& name, const Tensor& initial);
  Value rate(const Graph& graph) const;
  Updates stepped(const Graph& graph, const Values& gradients, const Value& taken) const;
  Updates accumulated(Values gradients, const Value& missing) const;

  std::string name_;
  std::vector<Group> groups_;
  double weight_decay_;
  StepOptions options_;
  Parameters parameters_, sums_;
  NamedParameters state_;
  Parameter lr_, steps_, summed_;
  // For each parameter. Counting what it missed costs a step nothing if it reaches all.
  Parameter skipped_steps_, skipped_runs_;
};

/// As those of PyTorch's SGD, without dampening.
struct SGDOptions {
  double lr = 1e-3;
  double momentum = 0;
  double weight_decay = 0;  ///< This multiple of a parameter is added to its gradient.
  bool nesterov = false;
};

/// Stochastic gradient descent.
class SGD : public Optimizer {
 public:
  explicit SGD(const std::vector<Group>& groups, const SGDOptions& options = {}, const StepOptions& step = {});
  explicit SGD(const Parameters& parameters, const SGDOptions& options = {}, const StepOptions& step = {})
      : SGD(std::vector{Group{parameters}}, options, step) {}

 private:
  Updates update(const Turn& turn) const override;

  SGDOptions options_;
  Parameters velocities_;
};

/// As those of PyTorch's Adam, without amsgrad.
struct AdamOptions {
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;  ///< This multiple of a parameter is added to its gradient.
};

/// Adam, of Kingma and Ba.
class Adam : public Optimizer {
 public:
  explicit Adam(const std::vector<Group>& groups, const AdamOptions& options = {}, const StepOptions& step = {})
      : Adam("Adam", groups, options, step) {}
  explicit Adam(const Parameters& parameters, const AdamOptions& options = {}, const StepOptions& step = {})
      : Adam(std::vector{Group{parameters}}, options, step) {}

 protected:
  Adam(const char* name, const std::vector<Group>& groups, const AdamOptions& options, const StepOptions& step);

  Updates update(const Turn& turn) const override;

 private:
  AdamOptions options_;
  Parameters means_, squares_;
};

/// As those of PyTorch's AdamW, without amsgrad.
struct AdamWOptions {
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 1e-2;  ///< Each step shrinks a parameter by this share of the learning rate.
};

/// Adam with the decoupled weight decay of Loshchilov and Hutter.
class AdamW : public Adam {
 public:
  explicit AdamW(const std::vector<Group>& groups, const AdamWOptions& options = {}, const StepOptions& step = {});
  explicit AdamW(const Parameters& parameters, const AdamWOptions& options = {}, const StepOptions& step = {})
      : AdamW(std::vector{Group{parameters}}, options, step) {}

 private:
  Updates update(const Turn& turn) const override;
};

/// As those of PyTorch's RMSprop.
struct RMSpropOptions {
  double lr = 1e-2;
  double alpha = 0.99;
  double epsilon = 1e-8;
  double weight_decay = 0;  ///< This multiple of a parameter is added to its gradient.
  double momentum = 0;
  bool centered = false;  ///< Divide by the gradient's standard deviation, not by its root mean square.
};

/// RMSprop, of Tieleman and Hinton.
class RMSprop : public Optimizer {
 public:
  explicit RMSprop(const std::vector<Group>& groups, const RMSpropOptions& options = {}, const StepOptions& step = {});
  explicit RMSprop(const Parameters& parameters, const RMSpropOptions& options = {}, const StepOptions& step = {})
      : RMSprop(std::vector{Group{parameters}}, options, step) {}

 private:
  Updates update(const Turn& turn) const override;

  RMSpropOptions options_;
  Parameters squares_, means_, velocities_;
};

}  // namespace weft::optim
