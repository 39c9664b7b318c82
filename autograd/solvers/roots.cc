#include "weft/autograd/solvers/roots.h"

#include "weft/autograd/control/repeat.h"
#include "weft/autograd/jacobian.h"
#include "weft/autograd/pullback.h"
#include "weft/autograd/solvers/roots_op.h"
#include "weft/autograd/trace.h"
#include "weft/ops/rules.h"

namespace weft {
namespace detail {
namespace {

using V = const Value&;

Values with_first(V x, Values inputs) {
  inputs[0] = x;
  return inputs;
}

Value value_at(const Equation& equation, V x, const Values& inputs) {
  return equation.function->inlined(x.graph(), with_first(x, inputs))[0];
}

/// What `build` makes of the inputs in a graph of its own, where it differentiates by each alone, and no scope is.
Value built_apart(const Values& inputs, const std::function<Value(const Values&)>& build) {
  return Function::of(types_of(inputs), [&](const Values& own) { return Values{build(own)}; })
      .inlined(inputs[0].graph(), inputs)[0];
}

Value is_negligible(const Equation& equation, V step, V x) {
  const double tolerance = equation.tolerance.value_or(x.dtype() == f64 ? 1e-10 : 1e-5);
  return all(abs(step) <= tolerance * (equation.least_scale + detached_max(abs(x), {})) && isfinite(x));
}

/// Repeats `step`, which gives the next x and whether that is the last.
Value converged(const Equation& equation, const Values& inputs, Values (*step)(const Equation&, V, const Values&)) {
  return built_apart(inputs, [&](const Values& own) {
    return repeat_while(
        {own[0], zeros(own[0].graph(), {}, boolean)}, [](V /*x*/, V is_done) { return !is_done; },
        [&](V x, V /*is_done*/) { return step(equation, x, own); }, equation.max_steps, "it has not converged")[0];
  });
}

Value square_jacobian(V residual, V x) { return reshape(jacobian(residual, x), {x.type().count(), x.type().count()}); }

Values newton_step(const Equation& equation, V x, const Values& inputs) {
  constexpr int most_halvings = 30;
  const Value residual = value_at(equation, x, inputs), size = norm(residual);
  const Value whole = reshape(solve(square_jacobian(residual, x), flatten(residual)), x.shape());
  const Value is_last = is_negligible(equation, whole, x);
  const auto is_too_far = [&](V step) { return !is_last && !(norm(value_at(equation, x - step, inputs)) < size); };
  return {x - while_loop(whole, is_too_far, [](V step) { return 0.5 * step; }, {most_halvings, true})[0], is_last};
}

Values plain_step(const Equation& equation, V x, const Values& inputs) {
  const Value next = value_at(equation, x, inputs);
  return {next, is_negligible(equation, next - x, next)};
}

/// The gradients of the wanted inputs of the function at `point`, for this seed.
Gradients pulled(const Equation& equation, const Values& point, V seed, const std::vector<bool>& wanted,
                 bool forward_mode) {
  const Pullback pullback(*equation.function, Access::backward(point, {}, {seed}, wanted, forward_mode), 0);
  return pullback.spread(pullback.finished().inlined(seed.graph(), pullback.operands));
}

/// The gradients of what the function captured, given that of its value at the solution.
Gradients of_captured(const Equation& equation, const Backward& b, V seed) {
  std::vector<bool> wanted(b.inputs().size());
  for (size_t i = 1; i < wanted.size(); ++i) wanted[i] = b.wants(i);
  return pulled(equation, with_first(b.output(), b.inputs()), seed, wanted, b.for_forward_mode());
}

template <class T>
Value solution(const char* name, const GraphFunction& f, const Located& start, const SolverOptions& options) {
  const Closure closure =
      trace(start.graph(), {start.type()}, [&](const Values& x) { return f.call(x); }, {name, start.where, true});
  return apply_op(T{{options, std::make_shared<const Function>(closure.function)}},
                  closure.operands({stop_gradient(start)}), start.where);
}

}  // namespace

void Equation::fields(Fields& f) {
  f.required("function", function);
  f("tolerance", tolerance);
  f("max_steps", max_steps);
  f("least_scale", least_scale);
}

TensorType Equation::infer(const InputTypes& inputs) const {
  const TensorType& x = *inputs[0];
  require(x.dtype == f32 || x.dtype == f64, "takes float32 or float64, not {}", x);
  require(max_steps >= 0 && tolerance.value_or(0) >= 0, "max_steps and the tolerance may not be negative");
  require(function != nullptr && function->inputs.size() == inputs.size() && function->outputs.size() == 1,
          "the function must give one result");
  const std::vector<TensorType> arguments = function->types(function->inputs),
                                results = function->types(function->outputs);
  for (size_t i = 0; i < inputs.size(); ++i) require_type("an input", inputs[i], arguments[i]);
  require_type("the function's result", results.data(), x);
  return x;
}

Value FindRoot::decompose(const Values& inputs) const { return converged(*this, inputs, newton_step); }
Value FixedPoint::decompose(const Values& inputs) const { return converged(*this, inputs, plain_step); }

// Where f(x, p) = 0, a change of p moves x by -inverse(df/dx) * df/dp.
Gradients FindRoot::gradient(const Backward& b) const {
  const Value slopes = built_apart(with_first(b.output(), b.inputs()), [&](const Values& own) {
    return square_jacobian(value_at(*this, own[0], own), own[0]);
  });
  return of_captured(*this, b, -reshape(solve(transpose(slopes), flatten(b.dout())), b.dout().shape()));
}

// The gradient u of f's value is itself a fixed point: u = dout + transpose(df/dx) * u.
Gradients FixedPoint::gradient(const Backward& b) const {
  const Values inputs = followed_by({stop_gradient(b.dout()), b.dout()}, with_first(b.output(), b.inputs()));
  FixedPoint adjoint = *this;
  adjoint.least_scale = 0;  // A gradient may be of any size.
  adjoint.function = std::make_shared<const Function>(Function::of(types_of(inputs), [&](const Values& own) {
    std::vector<bool> only_x(b.inputs().size());
    only_x[0] = true;
    const Value back = pulled(*this, {own.begin() + 2, own.end()}, own[0], only_x, b.for_forward_mode())[0];
    return Values{back.defined() ? own[1] + back : own[1]};
  }));
  return of_captured(*this, b, apply_op(adjoint, inputs));
}

}  // namespace detail

Value find_root(const GraphFunction& f, const Located& start, const SolverOptions& options) {
  return detail::solution<detail::FindRoot>("find_root", f, start, options);
}

Value fixed_point(const GraphFunction& f, const Located& start, const SolverOptions& options) {
  return detail::solution<detail::FixedPoint>("fixed_point", f, start, options);
}

}  // namespace weft
