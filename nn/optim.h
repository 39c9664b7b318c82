// Optimizers are part of the graph: they turn a loss into Updates. Their rules are PyTorch's.
#pragma once

#include "weft/core/graph/updates.h"

namespace weft::optim {

/// What optimizers share. Their state lives in Parameters, so several Programs can share one optimizer.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  /// The updates of one step down the gradient of `loss`, which has one element.
  [[nodiscard]] Updates minimize(const Located& loss) const;
  /// The updates of one step along given gradients, one for each parameter.
  [[nodiscard]] Updates step(const Values& gradients, Location where = {}) const;

  const Parameters& parameters() const { return parameters_; }
  /// Changes the learning rate from the next run on. No Program needs compiling again.
  void set_lr(double lr) const;

 protected:
  Optimizer(const char* name, Parameters parameters, double lr);

  /// The updates for gradients that have been checked. `lr` is a 0-D f64.
  virtual Updates updates(const Values& gradients, const Value& lr) const = 0;
  /// For each parameter, a new one of its type that holds zeros.
  Parameters zeros_for_each(const char* suffix) const;

 private:
  const char* name_;
  Parameters parameters_;
  Parameter lr_;
};

struct SGDOptions {
  double lr = 1e-3;
  double momentum = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

/// Stochastic gradient descent.
class SGD : public Optimizer {
 public:
  explicit SGD(Parameters parameters, const SGDOptions& options = {});

 private:
  Updates updates(const Values& gradients, const Value& lr) const override;

  SGDOptions options_;
  Parameters velocities_;
};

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
  explicit Adam(Parameters parameters, const AdamOptions& options = {});

 private:
  Updates updates(const Values& gradients, const Value& lr) const override;

  AdamOptions options_;
  Parameter steps_;
  Parameters means_, squares_;
};

}  // namespace weft::optim
