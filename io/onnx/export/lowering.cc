#include "weft/io/onnx/export/lowering.h"

#include <algorithm>

#include "weft/autograd/solvers/roots_op.h"
#include "weft/autograd/trace.h"
#include "weft/autograd/vmap/mapped_op.h"
#include "weft/core/graph/op/attributes.h"
#include "weft/core/graph/rewrite.h"
#include "weft/io/graph/storable.h"
#include "weft/io/graph/stored_graph.h"
#include "weft/ops/elementwise/cast_op.h"
#include "weft/ops/expand.h"

namespace weft::detail::onnx {
namespace {

const Rules& rules() {
  static const Rules all = [] {
    Rules table;
    for (const auto add : {add_elementwise, add_shapes, add_layers, add_linalg, add_loops}) add(table);
    return table;
  }();
  return all;
}

Values replacement(S site) {
  const Op& op = site.node.op;
  if (is_source(site.node) || op.get_if<Foreign>() != nullptr || op.get_if<SizeList>() != nullptr) return {};
  const bool rounds_halves =
      !op.signature().traits.exact && op.get_if<Cast>() == nullptr && !has_subgraph(op) &&
      std::ranges::any_of(site.inputs, [](V input) { return input.defined() && is_half(input.dtype()); });
  if (is_storable(op) && !rounds_halves) {
    if (Values results = rules().apply(site); !results.empty()) return results;
  }
  const bool has_gradient = !rounds_halves && is_inexact(site.result().dtype);
  return expand(site.graph, op, has_gradient ? with_constants_stopped(op, site.inputs) : site.inputs,
                site.node.outputs);
}

/// Any other op becomes a custom gradient, as its decomposition would be differentiated otherwise than it is.
bool needs_no_rule(const Op& op) {
  const bool is_whole = is_storable(op) && op.get_if<Mapped>() == nullptr && op.get_if<Equation>() == nullptr;
  return is_whole || !op.body().has_decomposition();
}

Values lowered_node(const Graph& graph, const Node& node) {
  Values results = replacement({graph, node, values_of(graph, node.inputs)});
  if (results.empty()) return {};
  add_xshape(results, node.outputs);
  check_stand_ins(node, results);
  return results;
}

}  // namespace

Value emit(const std::string& op, const Values& inputs, const TensorType& result, Attributes attributes) {
  return apply_op(Foreign{op, std::move(attributes), {result}}, inputs, nowhere);
}

Value Site::composed(const std::function<Value(const Values&)>& build) const {
  return Function::of(types_of(inputs), [&](const Values& arguments) { return Values{build(arguments)}; })
      .inlined(graph, inputs)[0];
}

void Rules::add(const std::string& op, std::function<Value(S)> rule) {
  add_many(op, [rule = std::move(rule)](S s) { return as_list(rule(s)); });
}

void Rules::add_widening(const std::string& op, std::function<Value(S)> rule) {
  add(op, [rule = std::move(rule)](S s) {
    Values wide = s.inputs;
    bool widened = false;
    for (size_t i = 0; i < wide.size(); ++i) {
      if (!wide[i].defined() || s.node.op.signature().input(i).role == InputRole::index) continue;
      if (!is_of(wide[i].dtype(), Kinds(bools | integers)) || size_of(wide[i].dtype()) >= 4) continue;
      wide[i] = cast(wide[i], i32);
      widened = true;
    }
    return widened ? cast(add_resolved(s.graph, s.node.op, wide)[0], s.result().dtype) : rule(s);
  });
}

Values Rules::apply(S site) const {
  const auto rule = table_.find(site.node.op.name());
  return rule != table_.end() ? rule->second(site) : Values();
}

Function lowered(const Function& function) {
  return rewrite(storable(function, {needs_no_rule, 2}), {.node = lowered_node});
}

}  // namespace weft::detail::onnx
