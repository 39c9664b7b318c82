#include <algorithm>
#include <set>

#include "weft/io/file.h"
#include "weft/io/graph/stored_graph.h"
#include "weft/io/onnx/import/call.h"
#include "weft/io/onnx/import/trained.h"
#include "weft/io/onnx/onnx.h"

namespace weft {
namespace detail::onnx {
namespace {

constexpr int64_t newest_opset = 29;

void require_supported(const ModelProto& model) {
  std::map<std::string, int64_t> unsupported;
  std::set<std::string> called;
  int64_t opset = model.opset;
  for (std::vector<const GraphProto*> pending{&model.graph}; !pending.empty();) {
    const GraphProto& graph = *pending.back();
    pending.pop_back();
    for (const NodeProto& node : graph.nodes) {
      if (const auto function = model.functions.find(node.op); function == model.functions.end()) {
        if (!converters().contains(node.op)) ++unsupported[node.op];
      } else if (called.insert(node.op).second) {
        pending.push_back(&function->second.body);
        opset = std::max(opset, function->second.opset);
      }
      for (const auto& [name, attribute] : node.attributes) {
        if (const auto* body = std::get_if<std::shared_ptr<const GraphProto>>(&attribute))
          pending.push_back(body->get());
      }
    }
  }
  std::vector<std::string> listed, problems;
  for (const auto& [op, count] : unsupported) listed.push_back(count == 1 ? op : message("{} ({} nodes)", op, count));
  if (!listed.empty()) problems.push_back("these ops are not supported: " + join(listed));
  if (opset > newest_opset || (opset < 1 && listed.empty())) {
    problems.push_back(message("it has opset {}, and Weft reads 1 to {}", opset, newest_opset));
  }
  require(problems.empty(), "{}", join(problems, "; "));
}

/// A size without a name is given one: "x[0]".
TensorType type_of(const ValueInfo& input, const OnnxOptions& options) {
  if (const auto* unreadable = std::get_if<Unreadable>(&input.dtype))
    fail("the input \"{}\": {}", input.name, unreadable->reason);
  TensorType type{std::get<DType>(input.dtype), {}};
  if (options.shapes.contains(input.name)) return {type.dtype, options.shapes.at(input.name)};
  if (!input.shape && options.constants.contains(input.name))
    return {type.dtype, options.constants.at(input.name).type().shape};
  require(input.shape.has_value(), "the input \"{}\" has no rank, so it needs a shape to be given", input.name);
  for (const std::optional<Dim>& size : *input.shape) {
    type.shape.push_back(size.value_or(message("{}[{}]", input.name, type.rank())));
  }
  return type;
}

Values define_inputs(const GraphProto& graph, const OnnxOptions& options, GraphImport& scope) {
  std::set<std::string_view> declared, initialized;
  for (const Initializer& initializer : graph.initializers) initialized.insert(initializer.name);
  Values inputs;
  for (const ValueInfo& input : graph.inputs) {
    declared.insert(input.name);
    const auto bound = options.constants.find(input.name);
    // Old models list their weights among the inputs.
    if (bound == options.constants.end() && initialized.contains(input.name)) continue;
    TensorType type = type_of(input, options);
    const std::optional<Dim> exported = input.shape && !input.shape->empty() ? input.shape->front() : std::nullopt;
    if (exported && exported->is_constant() && exported->value() > 0 && type.rank() > 0 && type.shape[0] != *exported) {
      // Reshapes can follow only a name.
      if (type.shape[0].is_constant()) type.shape[0] = message("batch of {}", type.shape[0]);
      if (!scope.batch()) scope.batch().emplace(type.shape[0], exported->value());
    }
    if (bound == options.constants.end()) {
      scope.define(input.name, inputs.emplace_back(scope.graph().input(input.name, type.dtype, type.shape, nowhere)));
      continue;
    }
    const TensorType given = bound->second.type();
    require(given.dtype == type.dtype && may_equal(given.shape, type.shape),
            "the input \"{}\" is {}, but is bound to {}", input.name, type, given);
    scope.define(input.name, scope.graph().constant(bound->second, nowhere));
  }
  for (const auto& [name, tensor] : options.constants) require(declared.contains(name), "it has no input \"{}\"", name);
  for (const auto& [name, shape] : options.shapes) require(declared.contains(name), "it has no input \"{}\"", name);
  return inputs;
}

/// The same module, whose inputs have exactly the shapes that the options give.
GraphModule with_given_shapes(const GraphModule& module, const OnnxOptions& options) {
  const Graph graph;
  Values inputs;
  NamedValues all;
  for (const std::string& name : module.input_names()) {
    const Value old = module.inputs()[inputs.size()];
    inputs.push_back(
        graph.input(name, old.dtype(), options.shapes.contains(name) ? options.shapes.at(name) : old.shape(), nowhere));
  }
  if (std::ranges::equal(inputs, module.inputs(), {}, &Value::shape, &Value::shape)) return module;
  for (const std::string& name : module.output_names()) all.push_back({name, module.outputs()[all.size()]});
  all.insert(all.end(), module.inner().begin(), module.inner().end());
  const Values copies = GraphModule(module.inputs(), all)(inputs, nowhere);
  for (size_t k = 0; k < all.size(); ++k) all[k].value = copies[k];
  const auto middle = all.begin() + std::ssize(module.outputs());
  return {inputs, {all.begin(), middle}, {}, {middle, all.end()}};
}

GraphModule imported(ModelProto model, const OnnxOptions& options) {
  require_supported(model);
  recover_parameters(model);
  require(!model.graph.outputs.empty(), "it has no outputs");
  Import import{model, options};
  GraphImport scope(import, Graph());
  const Values inputs = define_inputs(model.graph, options, scope), results = scope.run(model.graph);

  NamedValues outputs, inner;
  std::set<std::string_view> output_names;
  for (const ValueInfo& output : model.graph.outputs) {
    output_names.insert(output.name);
    outputs.push_back({output.name, results[outputs.size()]});
    require(!is_sequence(outputs.back().value), "the output \"{}\" is a sequence, and Weft has only tensors",
            output.name);
    for (const SizeCheck& check : import.checks)
      outputs.back().value = apply_op(check, {outputs.back().value}, nowhere);
  }
  for (const NodeProto& node : model.graph.nodes) {
    for (const std::string& name : node.outputs) {
      if (!name.empty() && !output_names.contains(name) && !is_sequence(scope.find(name)))
        inner.push_back({name, scope.find(name)});
    }
  }
  return with_given_shapes({inputs, outputs, {}, inner}, options);
}

}  // namespace
}  // namespace detail::onnx

GraphModule load_onnx(const std::string& path, const OnnxOptions& options) {
  return detail::in_context("load_onnx: " + path,
                            [&] { return detail::onnx::imported(detail::onnx::read_model(path), options); });
}

}  // namespace weft
