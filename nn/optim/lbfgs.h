#pragma once

#include "weft/nn/module.h"

namespace weft::optim {

/// How much LBFGS remembers, and when it stops.
struct LBFGSOptions {
  /// How many recent steps shape the next. Each takes 16 bytes for each element of the parameters.
  int64_t history = 10;
  /// It stops when no element of the gradient is larger than this.
  double gradient_tolerance = 1e-7;
  /// It stops when a step lowers the loss by no more than this share of it.
  double loss_tolerance = 1e-12;
};

/// Where a call of `LBFGS::minimize` ended, and why.
struct LBFGSResult {
  enum class Stop : uint8_t {
    small_gradient,
    small_change,
    iteration_limit,
    no_descent,  ///< No step along the gradient lowers the loss: it is down to rounding, or the gradient is wrong.
    not_finite,  ///< The loss or the gradient is NaN or infinite at the start.
  };

  Stop stop;
  double loss;  ///< At the parameters that it left.
  int64_t iterations;
  int64_t evaluations;
};

/// The reason as a phrase: "the gradient is small".
std::string to_string(LBFGSResult::Stop stop);

/// Limited-memory BFGS with a strong Wolfe line search, for f32 and f64 parameters. The host drives it:
///
///     Program objective = compile({x}, lbfgs.loss_and_gradients(loss));
///     lbfgs.minimize([&] { return objective(points); }, 500);
class LBFGS : public nn::Stateful {
 public:
  /// Gives the loss and then the gradient of each parameter, at their present values. It must not be random.
  using Objective = std::function<std::vector<Tensor>()>;

  /// Throws if a parameter is frozen, listed twice, or of another dtype.
  explicit LBFGS(Parameters parameters, const LBFGSOptions& options = {});

  /// The outputs of a Program that serves as an Objective. Throws if the loss reaches none of the parameters.
  Values loss_and_gradients(const Located& loss) const;
  /// Takes up to `iterations` steps, building on the history of earlier calls. A NumericalError at a trial point makes
  /// it try a nearer one. After any other error, the parameters keep their values of the last step.
  LBFGSResult minimize(const Objective& objective, int64_t iterations) const;
  /// Forgets the history. Call it when the objective changes.
  void reset() const;

  /// Those that it trains, in the order of their gradients.
  const Parameters& parameters() const { return parameters_; }
  /// What a checkpoint holds of it: the history.
  NamedParameters state() const;

 private:
  Parameters parameters_;
  LBFGSOptions options_;
  Parameter moves_, gradient_changes_, recorded_;
};

}  // namespace weft::optim
