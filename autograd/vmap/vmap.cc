#include "weft/autograd/vmap/vmap.h"

#include "weft/autograd/control/scan_op.h"
#include "weft/autograd/pullback.h"
#include "weft/autograd/vmap/batching.h"
#include "weft/autograd/vmap/mapped_op.h"
#include "weft/core/graph/rewrite.h"

namespace weft {
namespace detail {
namespace {

/// The inputs with their members first, and the number of those.
std::pair<Values, Dim> members_first(Values inputs, const std::vector<std::optional<int64_t>>& axes) {
  require(axes.size() == inputs.size(), "there are {} in_axes for {} inputs", axes.size(), inputs.size());
  std::optional<Dim> size;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!axes[i]) continue;
    const Dim members = inputs[i].dim(*axes[i]);
    require(!size || size->may_equal(members), "input {}, {}, has {} members, but an earlier one has {}", i,
            inputs[i].type(), members, size.value_or(0));
    if (!size || members.is_constant()) size = members;
  }
  require(size.has_value(), "no input is mapped");
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!axes[i]) continue;
    const Value moved = moved_axis(inputs[i], *axes[i], 0);
    inputs[i] = reshaped(moved, joined({size.value()}, slice_type(moved.type()).shape));
  }
  return {inputs, size.value()};
}

Values members_placed(Values results, const Axes& axes) {
  require(axes.empty() || axes.size() == results.size(), "there are {} out_axes for {} results", axes.size(),
          results.size());
  for (size_t k = 0; k < axes.size(); ++k) results[k] = moved_axis(results[k], 0, axes[k]);
  return results;
}

/// Calls `step` with vmap to blame for its nodes and its errors.
template <class Step>
auto as_vmap(const Graph& graph, Location where, const Step& step) {
  const Origin origin = origin_for(Access::data(graph), Mapped{}, where);
  const InheritScope scope(graph, origin);
  try {
    return step();
  } catch (const Error& error) {
    fail_at(origin, error.what());
  }
}

/// The pullback, with one more input for each result if those are all outputs of one node. That may be a whole loop,
/// which need then not run again.
Function given_results(const Pullback& pullback) {
  const Function function = pullback.finished();
  Function copy;
  GraphCopier copier(function.graph, copy.graph);
  copy.inputs = ids_in(copy.graph, copier.copy(function.inputs), "vmap");
  const std::vector<ValueId> results = ids_in(function.graph, pullback.results, "vmap");
  Values given;
  for (const Value& result : pullback.results) given.push_back(copy.add_input("result", result.type()));
  if (results == ids_in(function.graph, outputs_of(function.graph, results[0].node), "vmap") &&
      !copier.has_copied(results[0].node)) {
    for (size_t k = 0; k < results.size(); ++k) copier.bind(results[k], given[k]);
  }
  copy.outputs = ids_in(copy.graph, copier.copy(function.outputs), "vmap");
  return copy;
}

}  // namespace

void Mapped::fields(Fields& f) {
  f.required("body", body);
  f.required("size", size);
}

std::vector<TensorType> Mapped::infer(const InputTypes& inputs) const {
  require(body != nullptr && body->inputs.size() == inputs.size() && !body->outputs.empty(),
          "its body does not fit {} inputs", inputs.size());
  const std::vector<TensorType> arguments = body->types(body->inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape members = inputs[i]->rank() > arguments[i].rank() ? Shape{size} : Shape{};
    require_type("an input", inputs[i], {arguments[i].dtype, joined(members, arguments[i].shape)});
  }
  std::vector<TensorType> outputs = body->types(body->outputs);
  for (TensorType& output : outputs) output.shape = joined({size}, output.shape);
  return outputs;
}

Values Mapped::decompose(const Values& inputs) const {
  return batched_whole(inputs[0].graph(), *body, inputs, size, Unruled::opened);
}

Gradients Mapped::gradient(const Backward& b) const {
  const Pullback pullback(*body, b, 0);
  Values operands = pullback.operands;
  for (size_t k = 0; k < body->outputs.size(); ++k) operands.push_back(b.output(k));
  Gradients gradients = pullback.spread(batched_whole(b.input().graph(), given_results(pullback), operands, size));
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (pullback.reached[i] && gradients[i].rank() > b.input(i).rank()) gradients[i] = sum(gradients[i], 0);
  }
  return gradients;
}

}  // namespace detail

Values vmap(const ValueList& inputs, const GraphFunction& function, const VmapOptions& options) {
  using namespace detail;
  require(!inputs.empty(), "vmap: it needs an input{}", at_line(inputs.where));
  const Graph graph = inputs[0].graph();
  ids_in(graph, inputs, "vmap");
  std::vector<std::optional<int64_t>> axes = options.in_axes;
  if (axes.empty()) axes.assign(inputs.size(), 0);
  const auto [operands, size] = as_vmap(graph, inputs.where, [&] { return members_first(inputs, axes); });

  // The last argument is the member's number.
  std::vector<TensorType> types = types_of(operands);
  for (size_t i = 0; i < types.size(); ++i) types[i] = axes[i] ? slice_type(types[i]) : types[i];
  types.push_back({i64, {}});
  const auto member = [&](const Values& arguments) {
    const FreshDraws draws(arguments.back());
    return function.call({arguments.begin(), arguments.end() - 1});
  };
  const Closure closure = trace(graph, types, member, {"vmap", inputs.where, true});
  const Values results = map_closure(closure, followed_by(operands, {arange(graph, size, i64, inputs.where)}), size);
  return as_vmap(graph, inputs.where, [&] { return members_placed(results, options.out_axes); });
}

}  // namespace weft
