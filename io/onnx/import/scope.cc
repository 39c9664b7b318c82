#include "weft/io/onnx/import/scope.h"

#include <algorithm>

#include "weft/core/graph/rewrite.h"
#include "weft/io/graph/stored_graph.h"
#include "weft/io/onnx/import/call.h"

namespace weft::detail::onnx {
namespace {

// Functions that call each other could otherwise grow without end.
constexpr int max_depth = 64;
constexpr int64_t max_converted_nodes = 500'000;

void require_within_limits(int depth, int64_t nodes) {
  require(depth <= max_depth, "subgraphs and functions are nested more than {} deep", max_depth);
  require(nodes <= max_converted_nodes, "the model has more than {} nodes", max_converted_nodes);
}

/// The nodes of a graph with each call of a function written out. Counting them is far quicker than converting them.
int64_t count_nodes(const ModelProto& model, const GraphProto& graph, int depth,
                    std::map<const GraphProto*, int64_t>& counted) {
  if (const auto found = counted.find(&graph); found != counted.end()) return found->second;
  int64_t nodes = 0;
  for (const NodeProto& node : graph.nodes) {
    require_within_limits(depth, ++nodes);
    if (const auto called = model.functions.find(node.op); called != model.functions.end()) {
      nodes += count_nodes(model, called->second.body, depth + 1, counted);
    }
    for (const auto& [name, attribute] : node.attributes) {
      const auto* body = std::get_if<std::shared_ptr<const GraphProto>>(&attribute);
      if (body != nullptr) nodes += count_nodes(model, **body, depth + 1, counted);
    }
  }
  require_within_limits(depth, nodes);
  return counted[&graph] = nodes;
}

}  // namespace

void SizeCheck::fields(Fields& f) {
  f("excess", excess);
  f("problem", problem);
}

TensorType SizeCheck::infer(const TensorType& x) const {
  require(excess.may_equal(0), "{}", problem);
  return x;
}

/// A file cannot hold this op, so it gets a reshape that fails in the same cases.
Value SizeCheck::decompose(const Value& x) const {
  return excess == 0 ? x : reshape(reshape(x, joined({1 + excess}, x.shape())), x.shape());
}

GraphImport::GraphImport(Import& import, Graph graph)
    : import_(import), graph_(std::move(graph)), known_(std::make_shared<KnownValues>()), opset_(import.model.opset) {
  std::map<const GraphProto*, int64_t> counted;
  count_nodes(import.model, import.model.graph, 0, counted);
}

GraphImport::GraphImport(const GraphImport* outer)
    : import_(outer->import_),
      graph_(outer->graph_),
      known_(outer->known_),
      opset_(outer->opset_),
      depth_(outer->depth_ + 1) {}

void GraphImport::define(const std::string& name, const Value& value) {
  require(values_.emplace(name, value).second, "the name \"{}\" is given twice", name);
}

Value GraphImport::find(const std::string& name) const {
  for (const GraphImport* scope = this; scope != nullptr; scope = scope->outer_) {
    const auto found = scope->values_.find(name);
    if (found == scope->values_.end()) continue;
    if (scope->known_ == known_ || !found->second.defined()) return found->second;
    require(producer(found->second).op.get_if<ConstantOp>() != nullptr ||
                !std::holds_alternative<KnownValues::Unknown>((*scope->known_)[found->second]),
            "a gradient rule uses \"{}\", which is not a constant or a size", name);
    return GraphCopier(scope->graph_, graph_).copy({Access::id(found->second)})[0];
  }
  fail("\"{}\" is used before anything defines it", name);
}

Values GraphImport::run(const GraphProto& body) {
  for (const Initializer& initializer : body.initializers) {
    if (!values_.contains(initializer.name)) define(initializer.name, value_of(initializer));
  }
  for (const NodeProto& node : body.nodes) {
    const std::string& name = !node.name.empty() || node.outputs.empty() ? node.name : node.outputs[0];
    const Origin origin{.scope = std::make_shared<const std::string>(name), .op = &label_named(node.op)};
    const InheritScope inherit(graph_, origin);
    try {
      const Values results = convert(node);
      for (size_t k = 0; k < node.outputs.size(); ++k) {
        if (node.outputs[k].empty()) continue;
        require(k < results.size(), "its output {} is not supported", k);
        define(node.outputs[k], results[k]);
      }
    } catch (const Error& error) {
      if (std::string_view(error.what()).starts_with(node.op + ": ")) throw;
      fail_at(origin, error.what());
    }
  }
  Values outputs;
  for (const ValueInfo& output : body.outputs) {
    require(outputs.emplace_back(find(output.name)).defined(), "the output \"{}\" is absent", output.name);
  }
  return outputs;
}

Values GraphImport::run_inner(const GraphProto& body, const Values& arguments) {
  require(arguments.size() == body.inputs.size(), "its subgraph takes {} inputs, not {}", body.inputs.size(),
          arguments.size());
  GraphImport inner(this);
  inner.outer_ = this;
  if (!arguments.empty() && &Access::data(arguments[0]) != &Access::data(graph_)) {
    inner.graph_ = arguments[0].graph();
    inner.known_ = std::make_shared<KnownValues>();
  }
  inner.function_ = function_;
  inner.function_attributes_ = function_attributes_;
  for (size_t i = 0; i < arguments.size(); ++i) inner.define(body.inputs[i].name, arguments[i]);
  return inner.run(body);
}

Value GraphImport::value_of(const Initializer& initializer) {
  const auto& [name, stored, is_trained, notes] = initializer;
  if (const auto* unreadable = std::get_if<Unreadable>(&stored))
    fail("the initializer \"{}\": {}", name, unreadable->reason);
  const auto& tensor = std::get<Tensor>(stored);
  const auto& is_parameter = import_.options.is_parameter;
  const bool looks_trained = is_inexact(tensor.dtype()) && !tensor.sizes().empty();
  if (is_parameter ? !is_parameter(name, tensor.type()) : !is_trained.value_or(looks_trained)) {
    return graph_.constant(tensor, nowhere);
  }
  return graph_.read(import_.parameters.try_emplace(&initializer, tensor, name).first->second, nowhere);
}

Attributes GraphImport::attributes_of(const NodeProto& node) const {
  Attributes attributes;
  for (const auto& [name, value] : node.attributes) {
    const auto* reference = std::get_if<Reference>(&value);
    if (reference == nullptr) {
      attributes.emplace(name, value);
    } else if (function_ != nullptr && function_attributes_->contains(reference->name)) {
      attributes.emplace(name, function_attributes_->at(reference->name));
    } else {
      require(function_ != nullptr && std::ranges::count(function_->attributes, reference->name) > 0,
              "the default of the function's attribute \"{}\" is not supported", reference->name);
    }
  }
  return attributes;
}

Values GraphImport::convert(const NodeProto& node) {
  // A graph that is passed to a function may be converted more often than it was counted.
  require_within_limits(depth_, ++import_.converted_nodes);
  Values inputs;
  for (const std::string& name : node.inputs) inputs.push_back(name.empty() ? Value() : find(name));
  const auto& functions = import_.model.functions;
  if (functions.contains(node.op)) return call(functions.at(node.op), attributes_of(node), inputs);

  Call call(node, attributes_of(node), std::move(inputs), *this);
  Values results = converters().convert(node.op, call);
  call.require_all_used();
  return results;
}

Values GraphImport::call(const FunctionProto& function, const Attributes& attributes, const Values& arguments) {
  const std::vector<ValueInfo>& inputs = function.body.inputs;
  require(arguments.size() <= inputs.size(), "it takes at most {} inputs, not {}", inputs.size(), arguments.size());
  GraphImport inner(this);
  inner.opset_ = function.opset != 0 ? function.opset : opset_;
  inner.function_ = &function;
  inner.function_attributes_ = &attributes;
  for (size_t i = 0; i < inputs.size(); ++i)
    inner.define(inputs[i].name, i < arguments.size() ? arguments[i] : Value());
  return inner.run(function.body);
}

}  // namespace weft::detail::onnx
