#pragma once

#include <functional>

#include "weft/autograd/grad.h"
#include "weft/autograd/graph_function.h"

namespace weft {

struct CustomGradientOptions {
  /// A promise that the rule is linear in `dout`, as a true gradient is and a clipped one is not. `jvp` needs it.
  bool linear = false;
};

/// The results of `forward(inputs)`, with `rule` as their gradient. The rule is written like an op's, and is itself
/// differentiated for higher orders. It is given zeros for the gradient of an output that is not used.
///
/// Both functions are called once, now. They may use Parameters and other Values of the graph, but asking for the
/// gradient of one that is not among `inputs` is an error.
Values custom_gradient(const ValueList& inputs, const GraphFunction& forward,
                       const std::function<Gradients(const Backward&)>& rule, CustomGradientOptions options = {});

}  // namespace weft
