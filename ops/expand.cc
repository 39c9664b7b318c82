#include "weft/ops/expand.h"

#include <algorithm>

#include "weft/core/graph/op/attributes.h"
#include "weft/ops/create/constants.h"
#include "weft/ops/elementwise/unary.h"

namespace weft::detail {

Values expand(const Graph& graph, const Op& op, Values inputs, const std::vector<TensorType>& outputs) {
  const auto is_narrow = [](const Value& input) { return input.defined() && is_half(input.dtype()); };
  // The ops of a subgraph are widened one by one, once it is inlined.
  if (op.signature().traits.exact || std::ranges::none_of(inputs, is_narrow) || has_subgraph(op)) {
    return op.body().call_decompose(graph, inputs);
  }
  for (Value& input : inputs) {
    if (is_narrow(input)) input = cast(input, f32);
  }
  Values results = add_resolved(graph, op, inputs);
  for (size_t k = 0; k < results.size(); ++k) results[k] = cast(results[k], outputs[k].dtype);
  return results;
}

Values with_constants_stopped(const Op& op, Values inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool is_constant = op.signature().input(i).role == InputRole::constant && inputs[i].defined();
    if (is_constant && is_inexact(inputs[i].dtype())) inputs[i] = stop_gradient(inputs[i]);
  }
  return inputs;
}

void add_xshape(Values& results, const std::vector<TensorType>& outputs) {
  while (results.size() < outputs.size()) {
    results.push_back(zeros(results[0].graph(), outputs[results.size()].shape, outputs[results.size()].dtype));
  }
}

}  // namespace weft::detail
