#include <algorithm>

#include "weft/core/graph/function.h"
#include "weft/core/graph/op/attributes.h"
#include "weft/core/tensor/dim_parts.h"
#include "weft/io/graph/saved_graph.h"
#include "weft/io/graph/stored_graph.h"
#include "weft/io/json.h"
#include "weft/io/tensors/safetensors.h"
#include "weft/ops/checks.h"
#include "weft/ops/shape/reshape.h"

namespace weft {
namespace detail {
namespace {

/// While it lives, nodes that a reader could not rebuild are replaced as they enter the graph.
class StorableNodes final : public NodeInterceptor {
 public:
  explicit StorableNodes(Graph graph) : graph_(std::move(graph)) { Access::data(graph_).interceptor = this; }
  StorableNodes(const StorableNodes&) = delete;
  StorableNodes& operator=(const StorableNodes&) = delete;
  ~StorableNodes() override { Access::data(graph_).interceptor = nullptr; }

  Values intercept(Node node) override {
    const Values inputs = values_of(graph_, node.inputs);
    const Op* known = storable_op(node.op.name());
    if (!is_source(node) && (known == nullptr || &known->signature() != &node.op.signature())) {
      const Values results = node.op.body().call_decompose(graph_, inputs);
      if (results.empty()) fail_at(node.origin, "it is not one of Weft's ops, and has no decomposition");
      check_stand_ins(node, results);
      return results;
    }
    // A squeeze that found no axis to remove would be read as one that removes all it can.
    if (node.op.name() == "squeeze" && node.outputs[0].rank() == inputs[0].rank()) {
      return outputs_of(graph_, Access::id(reshape(inputs[0], inputs[0].shape())).node);
    }
    return append_node(graph_, std::move(node));
  }

 private:
  Graph graph_;
};

Json scalar_to_json(const Scalar& scalar) {
  if (scalar.dtype() == i64) return scalar.as<int64_t>();
  const auto number = scalar.as<std::complex<double>>();
  const Json real = number_to_json(number.real());
  return scalar.dtype() == f64 ? real : Json::array({real, number_to_json(number.imag())});
}

/// The nodes that `roots` need, in a graph of their own.
class Excerpt {
 public:
  Excerpt(const Graph& source, const std::vector<ValueId>& roots) : copier_(source, graph_) {
    const StorableNodes storable(graph_);
    copier_.copy(roots);
  }

  const std::deque<Node>& nodes() const { return Access::data(graph_).nodes; }
  bool contains(ValueId original) const { return copier_.has_copied(original.node); }
  Json operator[](ValueId original) const { return reference(Access::id(copier_[original])); }

  Json operator[](const std::vector<ValueId>& originals) const {
    Json list = Json::array();
    for (const ValueId id : originals) list.push_back((*this)[id]);
    return list;
  }

  static Json reference(ValueId id) { return id.present() ? Json::array({id.node, id.output}) : Json(); }

 private:
  Graph graph_;
  GraphCopier copier_;
};

class Writer {
 public:
  void write(const std::string& path, const GraphModule& module) {
    Json json = module_json(module);
    json["sizes"] = std::move(sizes_);
    json["parameters"] = std::move(parameters_);
    const std::string text = json.dump();
    require_bounded(text);
    save_safetensors(
        path, tensors_,
        {{"format", std::string(saved_graph_format)}, {"version", std::string(saved_graph_version)}, {"graph", text}});
  }

 private:
  Json module_json(const GraphModule& module) {
    const Graph graph = module.graph();
    const std::vector<Effect> effects = effects_of(module.inputs(), module.outputs(), module.updates());
    const std::vector<ValueId> inputs = ids_in(graph, module.inputs(), "save_graph");
    std::vector<ValueId> roots = ids_in(graph, module.outputs(), "save_graph");
    roots.insert(roots.end(), inputs.begin(), inputs.end());
    for (const Updates::Write& write : module.updates().writes()) roots.push_back(Access::id(write.value));
    for (const Effect& effect : effects) roots.insert(roots.end(), {effect.trigger, effect.value});

    const Excerpt excerpt(graph, roots);
    Json json{{"nodes", nodes(excerpt)}, {"inputs", excerpt[inputs]}};
    for (const char* list : {"outputs", "inner", "updates", "effects"}) json[list] = Json::array();
    for (size_t k = 0; k < module.outputs().size(); ++k) {
      json["outputs"].push_back({{"name", module.output_names()[k]}, {"value", excerpt[roots[k]]}});
    }
    for (const auto& [name, value] : module.inner()) {
      const ValueId id = Access::id(value);
      if (excerpt.contains(id)) json["inner"].push_back({{"name", name}, {"value", excerpt[id]}});
    }
    for (const Updates::Write& write : module.updates().writes()) {
      json["updates"].push_back({{"parameter", index_of(write.target)}, {"value", excerpt[Access::id(write.value)]}});
    }
    for (const Effect& effect : effects) {
      json["effects"].push_back({{"parameter", index_of(effect.target)},
                                 {"value", excerpt[effect.value]},
                                 {"trigger", excerpt[effect.trigger]}});
    }
    return json;
  }

  Json subgraph(const Function& function) {
    std::vector<ValueId> roots = function.inputs;
    roots.insert(roots.end(), function.outputs.begin(), function.outputs.end());
    const Excerpt excerpt(function.graph, roots);
    return {{"nodes", nodes(excerpt)}, {"inputs", excerpt[function.inputs]}, {"outputs", excerpt[function.outputs]}};
  }

  Json nodes(const Excerpt& excerpt) {
    Json list = Json::array();
    for (const Node& node : excerpt.nodes()) {
      Json json{{"op", node.op.name()}};
      if (const auto* read = node.op.get_if<ReadOp>()) json["parameter"] = index_of(read->parameter);
      for (const ValueId input : node.inputs) json["inputs"].push_back(Excerpt::reference(input));
      for (const Field& field : node.op.fields()) json["attributes"][std::string(field.name)] = attribute(field);
      const Origin& origin = node.origin;
      if (origin.op->name != node.op.name()) json["part_of"] = origin.op->name;
      if (origin.backward) json["backward"] = true;
      if (origin.intermediate) json["intermediate"] = true;
      if (origin.scope) json["scope"] = *origin.scope;
      if (origin.pin) json["backend"] = *origin.pin;
      list.push_back(std::move(json));
    }
    return list;
  }

  Json attribute(const Field& field) {
    const auto write =
        Overloaded{[](double* number) { return number_to_json(*number); },
                   [](Scalar* scalar) { return scalar_to_json(*scalar); },
                   [](DType* dtype) { return Json(to_string(*dtype)); },
                   [](std::optional<Axes>* axes) { return *axes ? Json(**axes) : Json(); },
                   [](std::optional<double>* number) { return *number ? number_to_json(**number) : Json(); },
                   [](Choice choice) { return Json(choice.names[*choice.index]); },
                   [&](Dim* dim) { return size(*dim); },
                   [&](Shape* shape) {
                     Json list = Json::array();
                     for (const Dim& dim : *shape) list.push_back(size(dim));
                     return list;
                   },
                   [&](Tensor* tensor) { return stored(*tensor, "constant"); },
                   [&](std::shared_ptr<const Function>* function) { return *function ? subgraph(**function) : Json(); },
                   [](auto* plain) { return Json(*plain); }};
    return std::visit(write, field.target);
  }

  Json size(const Dim& dim) {
    if (dim.is_constant()) return dim.value();
    if (const std::string* name = name_of(dim)) return *name;
    if (!size_indices_.contains(dim)) {
      const auto [kind, a, b] = parts_of(dim);
      Json expression = Json::array({size_operations[static_cast<size_t>(kind)], size(a), size(b)});
      size_indices_.emplace(dim, sizes_.size());
      sizes_.push_back(std::move(expression));
    }
    return {{"size", size_indices_.at(dim)}};
  }

  /// Safetensors has no complex128, so that is stored as pairs of float64.
  Json stored(const Tensor& tensor, const std::string& wanted_name) {
    const std::string name = names_.take(wanted_name);
    if (tensor.dtype() != c128) {
      tensors_.emplace(name, tensor);
      return {{"tensor", name}};
    }
    Tensor pairs = Tensor::uninitialized(f64, sizes_of(joined(tensor.type().shape, {2})));
    std::ranges::copy(tensor.bytes(), pairs.bytes().begin());
    tensors_.emplace(name, pairs);
    return {{"tensor", name}, {"complex", true}};
  }

  size_t index_of(const Parameter& parameter) {
    const auto [entry, is_new] = parameter_indices_.emplace(&Access::state(parameter), parameters_.size());
    if (is_new) {
      parameters_.push_back(stored(parameter.value(), parameter.name()));
      parameters_.back()["name"] = parameter.name();
    }
    return entry->second;
  }

  Json sizes_ = Json::array(), parameters_ = Json::array();
  DimMap<size_t> size_indices_;
  std::unordered_map<const ParameterState*, size_t> parameter_indices_;
  NamedTensors tensors_;
  UniqueNames names_;
};

}  // namespace
}  // namespace detail

void save_graph(const std::string& path, const GraphModule& module) {
  try {
    detail::Writer().write(path, module);
  } catch (const detail::Json::type_error&) {
    fail("save_graph: a name in the graph is not UTF-8");
  } catch (const Error& error) {
    fail("save_graph: {}", error.what());
  }
}

}  // namespace weft
