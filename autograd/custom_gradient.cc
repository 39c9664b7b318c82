#include "weft/autograd/custom_gradient.h"

#include <algorithm>

#include "weft/autograd/custom_gradient_op.h"
#include "weft/autograd/trace.h"
#include "weft/ops/create/constants.h"

namespace weft {
namespace detail {

void CustomGradient::fields(Fields& f) {
  f("forward", forward);
  f("backward", backward);
  f("argument_count", argument_count);
  f("covered", covered);
  f("linear", linear);
}

/// A saved graph may say anything, so the parts are checked to fit.
std::vector<TensorType> CustomGradient::infer(const InputTypes& inputs) const {
  const int64_t count = std::ssize(inputs);
  require(forward && backward && argument_count > 0 && argument_count <= count &&
              std::ssize(forward->inputs) == count && !forward->outputs.empty() &&
              backward->inputs.size() == inputs.size() + 2 * forward->outputs.size() &&
              backward->outputs.size() == covered.size() &&
              std::ranges::all_of(covered, [&](int64_t input) { return input >= 0 && input < argument_count; }),
          "its functions do not fit {} inputs", count);
  return forward->types(forward->outputs);
}

Values CustomGradient::decompose(const Values& inputs) const { return forward->inlined(inputs[0].graph(), inputs); }

Gradients CustomGradient::gradient(const Backward& b) const {
  require_rule(b);
  const auto captured = b.inputs().begin() + argument_count;
  Values arguments(b.inputs().begin(), captured);
  for (size_t k = 0; k < forward->outputs.size(); ++k) arguments.push_back(b.output(k));
  for (size_t k = 0; k < forward->outputs.size(); ++k) {
    arguments.push_back(b.dout(k).defined() ? b.dout(k) : zeros_like(b.output(k)));
  }
  arguments.insert(arguments.end(), captured, b.inputs().end());

  const Values results = backward->inlined(b.input().graph(), arguments);
  Gradients gradients(b.inputs().size());
  for (size_t k = 0; k < results.size(); ++k) gradients[covered[k]] = results[k];
  return gradients;
}

void CustomGradient::require_rule(const Backward& b) const {
  const Origin& origin = Access::data(b.input()).ambient;
  if (b.for_forward_mode() && !linear) fail_at(origin, "jvp needs a rule that is declared linear");
  const std::vector<bool> matters =
      reachable(Access::data(forward->graph), forward->outputs, Follow::differentiable_inputs);
  for (int64_t i = 0; i < std::ssize(b.inputs()); ++i) {
    if (!b.wants(i) || (i >= argument_count && !matters[forward->inputs[i].node]) || std::ranges::count(covered, i) > 0)
      continue;
    if (i < argument_count) fail_at(origin, message("it has no rule for its input {}", i));
    const std::string& name = Access::data(forward->graph).nodes[forward->inputs[i].node].op.get<InputOp>().name;
    const std::string subject = name == captured_name ? text_of(b.input(i).type()) : message("parameter \"{}\"", name);
    fail_at(origin, message("it has no rule for the {}, which is not among its inputs", subject));
  }
}

namespace {

/// Traces the rule, and notes which arguments it gives a gradient for.
Closure traced_rule(const ValueList& inputs, const std::vector<TensorType>& results,
                    const std::function<Gradients(const Backward&)>& rule, Sizes& covered) {
  std::vector<TensorType> types = types_of(inputs);
  std::vector<bool> wanted(types.size());
  for (size_t i = 0; i < types.size(); ++i) wanted[i] = is_inexact(types[i].dtype);
  types.insert(types.end(), results.begin(), results.end());
  types.insert(types.end(), results.begin(), results.end());
  const auto body = [&](const Values& all) {
    const auto outputs = all.begin() + std::ssize(wanted), douts = outputs + std::ssize(results);
    Gradients gradients =
        rule(Access::backward({all.begin(), outputs}, {outputs, douts}, {douts, all.end()}, wanted, false));
    require(gradients.size() <= wanted.size(), "custom_gradient: the rule gives {} gradients for {} inputs{}",
            gradients.size(), wanted.size(), at_line(inputs.where));
    for (int64_t i = 0; i < std::ssize(gradients); ++i) {
      if (gradients[i].defined()) covered.push_back(i);
    }
    std::erase_if(gradients, [](const Value& gradient) { return !gradient.defined(); });
    return gradients;
  };
  return trace(inputs[0].graph(), types, body, {"custom_gradient", inputs.where});
}

}  // namespace
}  // namespace detail

Values custom_gradient(const ValueList& inputs, const GraphFunction& forward,
                       const std::function<Gradients(const Backward&)>& rule, CustomGradientOptions options) {
  const std::string line = detail::at_line(inputs.where);
  require(!inputs.empty() && rule != nullptr, "custom_gradient: it needs at least one input, and a rule{}", line);
  detail::ids_in(inputs[0].graph(), inputs, "custom_gradient");
  const auto call = [&](const Values& arguments) { return forward.call(arguments); };
  detail::Closure body =
      detail::trace(inputs[0].graph(), detail::types_of(inputs), call, {"custom_gradient", inputs.where});
  require(!body.function.outputs.empty(), "custom_gradient: the function has no results{}", line);
  Sizes covered;
  detail::Closure backward = detail::traced_rule(inputs, body.function.types(body.function.outputs), rule, covered);
  share_captures(body, backward);
  const detail::CustomGradient op{std::make_shared<const detail::Function>(body.function),
                                  std::make_shared<const detail::Function>(backward.function), std::ssize(inputs),
                                  covered, options.linear};
  return apply_all(op, body.operands(inputs), inputs.where);
}

}  // namespace weft
