#include "weft/autograd/pullback.h"

#include "weft/ops/builtin.h"

namespace weft::detail {

Graph graph_inside(const Graph& outer) {
  Graph inner;
  Origin& ambient = Access::data(inner).ambient = Access::data(outer).ambient;
  ambient.op = nullptr;
  return inner;
}

Pullback::Pullback(const Function& body, const Backward& b, size_t first)
    : operands(b.inputs().begin() + static_cast<int64_t>(first), b.inputs().end()),
      function_{graph_inside(b.input().graph()), {}, {}},
      first_(first) {
  Values arguments, wrt;
  for (const ValueId input : body.inputs) {
    // Errors of a custom gradient speak of its inputs by name.
    const Node& node = Access::data(body.graph).nodes[input.node];
    arguments.push_back(function_.add_input(node.op.get<InputOp>().name, node.outputs[0]));
    if (b.wants(first + arguments.size() - 1)) wrt.push_back(arguments.back());
  }
  results = body.inlined(function_.graph, arguments);
  Values seeds(results.size());
  for (size_t k = 0; k < seeds.size(); ++k) {
    if (!b.dout(k).defined()) continue;
    seeds[k] = function_.add_input("seed", results[k].type());
    operands.push_back(b.dout(k));
  }
  const Values parts = backward_pass(results, wrt, seeds, purpose_of(b));
  auto part = parts.begin();
  for (size_t i = 0; i < arguments.size(); ++i) gradients_.push_back(b.wants(first + i) ? *part++ : Value());
  for (const Value& gradient : gradients_) reached.push_back(gradient.defined());
}

Function Pullback::finished() const {
  Function function = function_;
  for (size_t i = 0; i < reached.size(); ++i) {
    if (!reached[i]) continue;
    const Value argument = Access::value(function.graph, function.inputs[i]);
    function.outputs.push_back(Access::id(gradients_[i].defined() ? gradients_[i] : zeros_like(argument)));
  }
  return function;
}

Gradients Pullback::spread(const Values& parts) const {
  Gradients gradients(first_);
  auto part = parts.begin();
  for (const bool has_part : reached) gradients.push_back(has_part ? *part++ : Value());
  return gradients;
}

std::vector<bool> inputs_behind(const Function& function, const std::vector<ValueId>& results) {
  const std::vector<bool> reached = reachable(Access::data(function.graph), results, Follow::differentiable_inputs);
  std::vector<bool> inputs;
  inputs.reserve(function.inputs.size());
  for (const ValueId input : function.inputs) inputs.push_back(reached[input.node]);
  return inputs;
}

}  // namespace weft::detail
