#include "weft/autograd/control/cond.h"

#include <algorithm>

#include "weft/autograd/control/cond_op.h"
#include "weft/autograd/pullback.h"
#include "weft/autograd/vmap/batching.h"
#include "weft/core/plan/liveness.h"

namespace weft {
namespace detail {
namespace {

using Branch = std::function<Values(const Graph& graph, const Values& arguments)>;

/// A `cond` whose branches see nothing but `operands`.
Values choose(const Value& predicate, const Values& operands, const Branch& then, const Branch& otherwise) {
  const auto built = [&](const Branch& branch) {
    Function function{graph_inside(predicate.graph()), {}, {}};
    Values arguments;
    for (const Value& operand : operands) arguments.push_back(function.add_input("argument", operand.type()));
    function.outputs = ids_in(function.graph, branch(function.graph, arguments), "cond");
    return function;
  };
  return apply_all(Cond::of(built(then), built(otherwise)), followed_by({predicate}, operands));
}

/// The results of one branch for the `chosen` members. Those of the others mean nothing.
Values for_chosen(const Value& chosen, const Function& branch, const Batch& b) {
  const auto taken = [&](const Graph& graph, const Values& all) {
    const Donor donor(all[0]);
    Values arguments;
    for (size_t i = 1; i < all.size(); ++i) arguments.push_back(b.is_mapped(i) ? donor(all[i]) : all[i]);
    return batched_whole(graph, branch, arguments, b.size);
  };
  const auto skipped = [&](const Graph& graph, const Values& /*all*/) {
    Values results;
    for (const TensorType& type : b.results) results.push_back(zeros(graph, joined({b.size}, type.shape), type.dtype));
    return results;
  };
  Values operands = b.inputs;
  operands[0] = chosen;
  return choose(any(chosen), operands, taken, skipped);
}

}  // namespace

Cond Cond::of(const Function& then, const Function& otherwise) {
  Cond op;
  op.then = std::make_shared<const Function>(then);
  op.otherwise = std::make_shared<const Function>(otherwise);
  return op;
}

void Cond::fields(Fields& f) {
  f.required("then", then);
  f.required("otherwise", otherwise);
}

std::vector<TensorType> Cond::infer(const InputTypes& inputs) const {
  require(inputs[0]->dtype == boolean && inputs[0]->count().may_equal(1), "the predicate must be one bool, not {}",
          *inputs[0]);
  for (const auto& branch : {then, otherwise}) {
    require(branch != nullptr && branch->inputs.size() + 1 == inputs.size(), "a branch does not fit {} inputs",
            inputs.size());
    const std::vector<TensorType> arguments = branch->types(branch->inputs);
    for (size_t i = 0; i < arguments.size(); ++i) require_type("an input", inputs[i + 1], arguments[i]);
  }
  const std::vector<TensorType> yes = then->types(then->outputs), no = otherwise->types(otherwise->outputs);
  require(!yes.empty(), "its branches give nothing");
  require(std::ranges::equal(yes, no, types_may_equal), "its branches must give the same types, not {} and {}", yes,
          no);
  return yes;
}

Gradients Cond::gradient(const Backward& b) const {
  Pullback yes(*then, b, 1), no(*otherwise, b, 1);
  for (size_t i = 0; i < yes.reached.size(); ++i) yes.reached[i] = yes.reached[i] || no.reached[i];
  no.reached = yes.reached;
  if (std::ranges::count(yes.reached, true) == 0) return Gradients(b.inputs().size());
  return yes.spread(apply_all(of(yes.finished(), no.finished()), followed_by({b.input()}, yes.operands)));
}

Values Cond::batch(const Batch& b) const {
  if (!b.is_mapped(0)) {
    const auto for_all = [&](const Function& branch) {
      return
          [&](const Graph& graph, const Values& arguments) { return batched_whole(graph, branch, arguments, b.size); };
    };
    return choose(b.inputs[0], {b.inputs.begin() + 1, b.inputs.end()}, for_all(*then), for_all(*otherwise));
  }
  const Value predicate = reshaped(b.inputs[0], {b.size});
  Values results = for_chosen(predicate, *then, b);
  const Values others = for_chosen(!predicate, *otherwise, b);
  for (size_t k = 0; k < results.size(); ++k) results[k] = by_member(predicate, results[k], others[k]);
  return results;
}

std::vector<std::optional<bool>> Cond::sides() const {
  const std::vector<bool> yes = inputs_behind(*then, then->outputs), no = inputs_behind(*otherwise, otherwise->outputs);
  std::vector<std::optional<bool>> found(yes.size() + 1);
  for (size_t i = 0; i < yes.size(); ++i) {
    if (yes[i] != no[i]) found[i + 1] = yes[i];
  }
  return found;
}

std::vector<bool> Cond::inputs_read(std::vector<bool> outputs) const {
  std::vector<bool> inputs(then->inputs.size() + 1);
  inputs[0] = true;
  for (const Function& branch : bodies(outputs)) {
    const Liveness live(Access::data(branch.graph), branch.outputs);
    for (size_t i = 1; i < inputs.size(); ++i) inputs[i] = inputs[i] || live.is_read(branch.inputs[i - 1]);
  }
  return inputs;
}

std::vector<Function> Cond::bodies(const std::vector<bool>& outputs) const {
  std::vector<Function> branches;
  for (const auto& branch : {then, otherwise}) {
    Function& needed = branches.emplace_back(Function{branch->graph, branch->inputs, {}});
    for (size_t k = 0; k < outputs.size(); ++k) {
      if (outputs[k]) needed.outputs.push_back(branch->outputs[k]);
    }
  }
  return branches;
}

Launch Cond::prepare(KernelSetup& setup, BodyPlans& plans, const Origin& /*origin*/) const {
  std::vector<size_t> read;
  for (size_t k = 0; k < setup.outputs.size(); ++k) {
    if (setup.outputs[k].present) read.push_back(k);
  }
  return [&plans, read, inputs = std::vector<const std::byte*>(then->inputs.size()),
          outputs = std::vector<std::byte*>(read.size())](const KernelCall& call) mutable {
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = call.input(i + 1);
    for (size_t k = 0; k < outputs.size(); ++k) outputs[k] = call.output(read[k]);
    plans.run(plans.fetch<bool>(call.input(0)) ? 0 : 1, inputs, outputs, call.profile);
  };
}

}  // namespace detail

Values cond(const Located& predicate, const std::function<Values()>& then, const std::function<Values()>& otherwise) {
  using namespace detail;
  require(then != nullptr && otherwise != nullptr, "cond: it needs two branches{}", at_line(predicate.where));
  const auto traced = [&](const std::function<Values()>& branch) {
    return trace(predicate.graph(), {}, [&](const Values& /*none*/) { return branch(); }, {"cond", predicate.where});
  };
  Closure yes = traced(then), no = traced(otherwise);
  share_captures(yes, no);
  return apply_all(Cond::of(yes.function, no.function), yes.operands({predicate}), predicate.where);
}

Value cond(const Located& predicate, const std::function<Value()>& then, const std::function<Value()>& otherwise) {
  require(then != nullptr && otherwise != nullptr, "cond: it needs two branches{}", detail::at_line(predicate.where));
  return cond(
      predicate, [&] { return Values{then()}; }, [&] { return Values{otherwise()}; })[0];
}

}  // namespace weft
