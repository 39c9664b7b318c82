#include "weft/autograd/custom_gradient.h"

#include <algorithm>

#include "weft/autograd/custom_gradient_op.h"
#include "weft/core/graph/function.h"
#include "weft/ops/create/constants.h"

namespace weft {
namespace detail {
namespace {

/// Its inputs are the user's arguments, and then the parameters that either function captured.
struct CustomGradient {
  static constexpr auto signature = "custom_gradient(inputs...) -> outputs...";
  std::shared_ptr<const Function> forward;
  /// Takes the arguments, the outputs, their gradients and the parameters. Gives the gradient of each of `covered`.
  std::shared_ptr<const Function> backward;
  int64_t argument_count = 0;
  Sizes covered;
  bool linear = false;

  void fields(Fields& f) {
    f("forward", forward);
    f("backward", backward);
    f("argument_count", argument_count);
    f("covered", covered);
    f("linear", linear);
  }

  /// A saved graph may say anything, so the parts are checked to fit.
  std::vector<TensorType> infer(const InputTypes& inputs) const {
    const int64_t count = std::ssize(inputs);
    require(forward && backward && argument_count > 0 && argument_count <= count &&
                std::ssize(forward->inputs) == count && !forward->outputs.empty() &&
                backward->inputs.size() == inputs.size() + 2 * forward->outputs.size() &&
                backward->outputs.size() == covered.size() &&
                std::ranges::all_of(covered, [&](int64_t input) { return input >= 0 && input < argument_count; }),
            "its functions do not fit {} inputs", count);
    return forward->types(forward->outputs);
  }
  Values decompose(const Values& inputs) const { return forward->inlined(inputs[0].graph(), inputs); }

  Gradients gradient(const Backward& b) const {
    require_rule(b);
    const auto parameters = b.inputs().begin() + argument_count;
    Values arguments(b.inputs().begin(), parameters);
    for (size_t k = 0; k < forward->outputs.size(); ++k) arguments.push_back(b.output(k));
    for (size_t k = 0; k < forward->outputs.size(); ++k) {
      arguments.push_back(b.dout(k).defined() ? b.dout(k) : zeros_like(b.output(k)));
    }
    arguments.insert(arguments.end(), parameters, b.inputs().end());

    const Values results = backward->inlined(b.input().graph(), arguments);
    Gradients gradients(b.inputs().size());
    for (size_t k = 0; k < results.size(); ++k) gradients[covered[k]] = results[k];
    return gradients;
  }

  void require_rule(const Backward& b) const {
    const Origin& origin = Access::data(b.input()).ambient;
    if (b.for_forward_mode() && !linear) fail_at(origin, "jvp needs a rule that is declared linear");
    for (int64_t i = 0; i < std::ssize(b.inputs()); ++i) {
      if (!b.wants(i) || std::ranges::count(covered, i) > 0) continue;
      if (i < argument_count) fail_at(origin, message("it has no rule for its input {}", i));
      const std::string& name = Access::data(forward->graph).nodes[forward->inputs[i].node].op.get<InputOp>().name;
      fail_at(origin, message("it has no rule for the parameter \"{}\", which is not among its inputs", name));
    }
  }
};

/// Traces the rule, and notes which arguments it gives a gradient for.
Function traced_rule(const Function& forward, const std::function<Gradients(const Backward&)>& rule, Sizes& covered) {
  std::vector<TensorType> types = forward.types(forward.inputs);
  std::vector<bool> wanted(types.size());
  for (size_t i = 0; i < types.size(); ++i) wanted[i] = is_inexact(types[i].dtype);
  const std::vector<TensorType> results = forward.types(forward.outputs);
  types.insert(types.end(), results.begin(), results.end());
  types.insert(types.end(), results.begin(), results.end());

  return Function::trace(types, [&](const Values& all) {
    const auto outputs = all.begin() + std::ssize(wanted), douts = outputs + std::ssize(results);
    Gradients gradients =
        rule(Access::backward({all.begin(), outputs}, {outputs, douts}, {douts, all.end()}, wanted, false));
    require(gradients.size() <= wanted.size(), "the rule gives {} gradients for {} inputs", gradients.size(),
            wanted.size());
    for (int64_t i = 0; i < std::ssize(gradients); ++i) {
      if (gradients[i].defined()) covered.push_back(i);
    }
    std::erase_if(gradients, [](const Value& gradient) { return !gradient.defined(); });
    return gradients;
  });
}

/// The parameters that the functions read, each once.
Parameters captured_by(const Function& forward, const Function& backward) {
  require(Access::data(forward.graph).effects.empty() && Access::data(backward.graph).effects.empty(),
          "its functions may not draw random numbers or update state; do that outside and pass the result in");
  Parameters captured = forward.parameters();
  for (const Parameter& parameter : backward.parameters()) {
    if (std::ranges::count(captured, parameter) == 0) captured.push_back(parameter);
  }
  return captured;
}

}  // namespace

Op blank_custom_gradient() { return CustomGradient{}; }

}  // namespace detail

Values custom_gradient(const ValueList& inputs, const GraphFunction& forward,
                       const std::function<Gradients(const Backward&)>& rule, CustomGradientOptions options) {
  using detail::Function;
  detail::CustomGradient op{{}, {}, std::ssize(inputs), {}, options.linear};
  Values operands = inputs;
  try {
    require(!inputs.empty() && rule != nullptr, "it needs at least one input, and a rule");
    std::vector<TensorType> types;
    for (const Value& input : inputs) types.push_back(input.type());
    const Function body = Function::trace(types, [&](const Values& arguments) { return forward.call(arguments); });
    require(!body.outputs.empty(), "the function has no results");
    const Function backward = detail::traced_rule(body, rule, op.covered);

    const Parameters captured = detail::captured_by(body, backward);
    for (const Parameter& parameter : captured) operands.push_back(inputs[0].graph().read(parameter, inputs.where));
    op.forward = std::make_shared<const Function>(body.with_inputs_for(captured));
    op.backward = std::make_shared<const Function>(backward.with_inputs_for(captured));
  } catch (const Error& error) {
    fail("custom_gradient: {}{}", error.what(), detail::at_line(inputs.where));
  }
  return apply_all(op, operands, inputs.where);
}

}  // namespace weft
