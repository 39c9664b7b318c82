#pragma once

#include <optional>

#include "weft/autograd/grad.h"
#include "weft/autograd/graph_function.h"

namespace weft {

struct WhileOptions {
  /// The most steps, which must be given. A gradient reserves addresses for a state of each, and touches only those of
  /// the steps that are taken. On a device it takes the memory too.
  std::optional<Dim> max_steps{};
  /// Stop after `max_steps` steps. Otherwise it is an error of the run if the condition still holds then.
  bool may_stop = false;
};

/// Replaces the state with `body(state)` for as long as `condition(state)`, one bool, holds, and gives the last state.
/// The body keeps the state's types. Its derivatives are those of the steps that were taken.
///
/// `body` is called once, now, and `condition` twice. They may use Parameters and other Values of the graph, and
/// gradients reach them. Random ops draw afresh at each step. They may not update state. Under `vmap`, each member
/// takes its own number of steps.
Values while_loop(const ValueList& state, const GraphFunction& condition, const GraphFunction& body,
                  const WhileOptions& options);

}  // namespace weft
