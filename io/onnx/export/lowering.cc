#include "weft/io/onnx/export/lowering.h"

#include <algorithm>

#include "weft/core/graph/op/attributes.h"
#include "weft/io/graph/stored_graph.h"
#include "weft/ops/expand.h"

namespace weft::detail::onnx {
namespace {

constexpr int max_depth = 64;

const Rules& rules() {
  static const Rules all = [] {
    Rules table;
    for (const auto add : {add_elementwise, add_shapes, add_layers, add_linalg, add_loops}) add(table);
    return table;
  }();
  return all;
}

class Lowering final : public NodeInterceptor {
 public:
  explicit Lowering(Graph graph) : graph_(std::move(graph)) { Access::data(graph_).interceptor = this; }
  Lowering(const Lowering&) = delete;
  Lowering& operator=(const Lowering&) = delete;
  ~Lowering() override { Access::data(graph_).interceptor = nullptr; }

  Values intercept(Node node) override {
    if (++depth_ > max_depth) fail_at(node.origin, "its decomposition never ends");
    Values results = replaced({graph_, node, values_of(graph_, node.inputs)});
    --depth_;
    if (results.empty()) return append_node(graph_, std::move(node));
    // What is left over is `xshape`, which has no elements.
    while (results.size() < node.outputs.size()) {
      const TensorType& type = node.outputs[results.size()];
      results.push_back(zeros(graph_, type.shape, type.dtype));
    }
    check_stand_ins(node, results);
    return results;
  }

 private:
  static Values replaced(S site) {
    const Op& op = site.node.op;
    if (is_source(site.node) || op.get_if<Foreign>() != nullptr || op.get_if<SizeList>() != nullptr) return {};
    const Op* own = storable_op(op.name());
    const bool rounds_halves =
        !op.signature().traits.exact && op.name() != "cast" && !has_subgraph(op) &&
        std::ranges::any_of(site.inputs, [](V input) { return input.defined() && is_half(input.dtype()); });
    if (own != nullptr && &own->signature() == &op.signature() && !rounds_halves) {
      if (Values results = rules().apply(site); !results.empty()) return results;
    }
    // The decomposition must not open a way for a gradient that the op closes.
    Values inputs = site.inputs;
    for (size_t i = 0; i < inputs.size() && !rounds_halves && is_inexact(site.result().dtype); ++i) {
      if (inputs[i].defined() && op.signature().input(i).role == InputRole::constant) inputs[i] = stop_gradient(inputs[i]);
    }
    return expand(site.graph, op, inputs, site.node.outputs);
  }

  Graph graph_;
  int depth_ = 0;
};

}  // namespace

Value emit(const std::string& op, const Values& inputs, const TensorType& result, Attributes attributes) {
  return apply_op(Foreign{op, std::move(attributes), {result}}, inputs, nowhere);
}

Value Site::composed(const std::function<Value(const Values&)>& build) const {
  std::vector<TensorType> types;
  for (V input : inputs) types.push_back(input.type());
  return Function::trace(types, [&](const Values& arguments) { return Values{build(arguments)}; })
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
  Function result;
  const Lowering lowering(result.graph);
  GraphCopier copier(function.graph, result.graph);
  result.inputs = ids_in(result.graph, copier.copy(function.inputs), "save_onnx");
  result.outputs = ids_in(result.graph, copier.copy(function.outputs), "save_onnx");
  return result;
}

}  // namespace weft::detail::onnx
