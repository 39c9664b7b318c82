#pragma once

#include <functional>
#include <optional>

#include "weft/autograd/grad.h"

namespace weft {

/// What one step of a scan gives, and what the whole scan gives.
struct ScanResult {
  Values state{};    ///< The state after the step, or after the last step.
  Values outputs{};  ///< The step's outputs, or those of all steps, stacked along a new first axis.
};

using ScanBody = std::function<ScanResult(const Values& state, const Values& inputs)>;

struct ScanOptions {
  /// The number of steps. By default it is the size of the inputs' first axis.
  std::optional<Dim> length{};
  /// Go from the last place of the inputs to the first. Each step's outputs stand at the place of its inputs.
  bool reverse = false;
  /// Keep about 2 * sqrt(length) states for the gradient, in place of one for each step, and run the loop once more.
  bool recompute = false;
};

/// A loop in the graph. Each step is given the state, and one slice along the first axis of each of `inputs`. It
/// returns a state of the same types.
///
/// `body` is called once, now. It may use Parameters and other Values of the graph, and gradients reach them. Its
/// random ops draw afresh at each step. It may not update state, as batch normalization does in training, and what it
/// computes from its arguments has no value outside it.
ScanResult scan(const ValueList& initial, const ValueList& inputs, const ScanBody& body,
                const ScanOptions& options = {}, Location where = {});

}  // namespace weft
