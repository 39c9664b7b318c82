// Solutions of equations in float32 or float64. `f` is called once, now, and may use Parameters and other Values of the
// graph. A solution's derivatives by those, of any order, come from the equation and not from the steps that found it.
// It is an error of the run if the steps do not converge.
#pragma once

#include <optional>

#include "weft/autograd/graph_function.h"

namespace weft {

struct SolverOptions {
  /// It has converged when a step moves no element by more than this times 1 plus the largest magnitude. By default
  /// 1e-5 in float32 and 1e-10 in float64.
  std::optional<double> tolerance{};
  int64_t max_steps = 1000;
};

/// An x near `start` at which `f(x)`, which has the type of x, is 0. It takes Newton's steps with a dense Jacobian,
/// and halves those that do not lower the residual.
Value find_root(const GraphFunction& f, const Located& start, const SolverOptions& options = {});

/// The x that equals `f(x)`, by applying f again and again from `start`. Its derivatives are found the same way, and no
/// Jacobian is formed.
Value fixed_point(const GraphFunction& f, const Located& start, const SolverOptions& options = {});

}  // namespace weft
