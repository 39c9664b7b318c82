#include "weft/io/graph/storable.h"

#include <algorithm>
#include <optional>

#include "weft/autograd/custom_gradient.h"
#include "weft/core/graph/print.h"
#include "weft/core/graph/rewrite.h"
#include "weft/io/graph/stored_graph.h"
#include "weft/ops/expand.h"
#include "weft/ops/rules.h"
#include "weft/ops/shape/reshape_op.h"

namespace weft::detail {
namespace {

/// The gradients that the node's rule gives, or none if it leaves them to the decomposition.
Gradients call_rule(const Node& node, const Values& inputs, const Values& outputs, Values douts,
                    const std::vector<bool>& wanted, bool forward_mode = false) {
  for (Value& dout : douts) {
    if (!is_inexact(dout.dtype())) dout = Value();
  }
  return node.op.body().call_gradient(Access::backward(inputs, outputs, douts, wanted, forward_mode));
}

/// Tries the rule in a graph of its own, and gives what it builds as text, or nothing if it throws.
std::optional<std::string> rehearse(const Node& node, Values inputs, const std::vector<bool>& wanted,
                                    bool forward_mode = false) {
  const Graph trial;
  const auto like = [&](const TensorType& type) { return trial.input("", type.dtype, type.shape); };
  for (Value& input : inputs) input = input.defined() ? like(input.type()) : Value();
  Values outputs, douts;
  for (const TensorType& type : node.outputs) {
    outputs.push_back(like(type));
    douts.push_back(like(type));
  }
  try {
    std::string text;
    for (const Value& gradient : call_rule(node, inputs, outputs, douts, wanted, forward_mode)) {
      text += message("{} ", Access::id(gradient).node);
    }
    return text.empty() ? text : text + to_string(trial);
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// Stands other nodes in for those that a reader could not rebuild.
class StandIns {
 public:
  explicit StandIns(const Storage& storage) : storage_(storage) {}

  Values operator()(const Graph& graph, const Node& node) {
    Values inputs = values_of(graph, node.inputs);
    if (storage_.keeps(node.op)) {
      // A squeeze that found no axis to remove would be read as one that removes all it can.
      const bool is_idle = node.op.get_if<Squeeze>() != nullptr && node.outputs[0].rank() == inputs[0].rank();
      return is_idle ? outputs_of(graph, Access::id(reshape(inputs[0], inputs[0].shape())).node) : Values();
    }

    std::vector<size_t> differentiable;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i].defined() || !is_inexact(inputs[i].dtype())) continue;
      const InputRole role = node.op.signature().input(i).role;
      if (role == InputRole::differentiable) {
        differentiable.push_back(i);
      } else if (role != InputRole::shape) {
        inputs[i] = stop_gradient(inputs[i]);
      }
    }
    const bool needs_rule = !is_in_forward_ && !differentiable.empty() && node.op.body().has_gradient();
    return needs_rule ? with_rule(graph, node, inputs, differentiable) : decomposed(graph, node, inputs);
  }

 private:
  Values decomposed(const Graph& graph, const Node& node, const Values& inputs) const {
    Values results = expand(graph, node.op, inputs, node.outputs);
    if (results.empty()) {
      fail_at(node.origin, message("{}{} is not one of Weft's ops, and has no decomposition",
                                   nested_rules_ > 0 ? "its gradient rule cannot be stored: " : "", node.op.name()));
    }
    check_stand_ins(node, results);
    return results;
  }

  /// A custom gradient, whose arguments are the inputs at `places`. What the rule refuses, that refuses too.
  Values with_rule(const Graph& graph, const Node& node, const Values& inputs, const std::vector<size_t>& places) {
    Values arguments;
    std::vector<bool> wanted(inputs.size());
    for (const size_t place : places) {
      arguments.push_back(inputs[place]);
      std::vector<bool> alone(inputs.size());
      alone[place] = true;
      wanted[place] = nested_rules_ < storage_.nested_rules && rehearse(node, inputs, alone);
    }
    const bool gives_any = std::ranges::count(wanted, true) > 0;
    const std::optional<std::string> built = gives_any ? rehearse(node, inputs, wanted) : std::nullopt;
    if (built == "") return decomposed(graph, node, inputs);

    const auto inputs_with = [&](const Values& given) {
      Values all = inputs;
      for (size_t k = 0; k < places.size(); ++k) all[places[k]] = given[k];
      return all;
    };
    const auto forward = [&](const Values& given) {
      is_in_forward_ = true;
      Values results = decomposed(graph, node, inputs_with(given));
      is_in_forward_ = false;
      for (size_t k = 0; k < results.size(); ++k) results[k] = reshaped(results[k], node.outputs[k].shape);
      return results;
    };
    const auto rule = [&](const Backward& b) {
      Values outputs, douts;
      for (size_t k = 0; k < node.outputs.size(); ++k) {
        outputs.push_back(b.output(k));
        douts.push_back(b.dout(k));
      }
      ++nested_rules_;
      Gradients all = gives_any ? call_rule(node, inputs_with(b.inputs()), outputs, douts, wanted) : Gradients();
      --nested_rules_;
      all.resize(inputs.size());
      Gradients gradients;
      for (const size_t place : places) gradients.push_back(wanted[place] ? all[place] : Value());
      return gradients;
    };
    return custom_gradient({arguments, nowhere}, forward, rule,
                           {.linear = !gives_any || built == rehearse(node, inputs, wanted, true)});
  }

  Storage storage_;
  int nested_rules_ = 0;
  bool is_in_forward_ = false;  // No gradient flows through the forward part of a custom gradient.
};

}  // namespace

bool is_storable(const Op& op) {
  const Op* known = storable_op(op.name());
  return known != nullptr && &known->signature() == &op.signature();
}

Function storable(const Function& function, const Storage& storage) {
  // The second copy drops what tracing has left behind.
  return rewrite(rewrite(function, {.node = StandIns(storage)}));
}

}  // namespace weft::detail
