#include <algorithm>

#include "weft/core/graph/op/attributes.h"
#include "weft/core/graph/parameter_state.h"
#include "weft/core/tensor/dim_parts.h"
#include "weft/io/graph/saved_graph.h"
#include "weft/io/graph/storable.h"
#include "weft/io/graph/stored_graph.h"
#include "weft/io/json.h"
#include "weft/io/tensors/safetensors.h"
#include "weft/ops/checks.h"

namespace weft {
namespace detail {
namespace {

Json scalar_to_json(const Scalar& scalar) {
  if (scalar.dtype() == i64) return scalar.as<int64_t>();
  const auto number = scalar.as<std::complex<double>>();
  const Json real = number_to_json(number.real());
  return scalar.dtype() == f64 ? real : Json::array({real, number_to_json(number.imag())});
}

Json references(const std::vector<ValueId>& ids) {
  Json list = Json::array();
  for (const ValueId id : ids) list.push_back(id.present() ? Json::array({id.node, id.output}) : Json());
  return list;
}

class Writer {
 public:
  void write(const std::string& path, const GraphModule& module) {
    const Graph graph = module.graph();
    Function whole{graph, ids_in(graph, module.inputs(), "save_graph"), results_of(module)};
    const std::vector<Effect> effects = effects_of(graph, whole.outputs);
    for (const Effect& effect : effects) whole.outputs.insert(whole.outputs.end(), {effect.value, effect.trigger});

    std::vector<bool> kept = reachable(Access::data(graph), whole.outputs, Follow::all_inputs);
    for (const ValueId input : whole.inputs) kept[input.node] = true;
    NamedValues inner = module.inner();
    std::erase_if(inner, [&](const NamedValue& named) { return !kept[Access::id(named.value).node]; });
    for (const NamedValue& named : inner) whole.outputs.push_back(Access::id(named.value));

    // The function's outputs are dealt out to four lists.
    Json json = function(whole);
    const Json values = std::move(json["outputs"]);
    auto value = values.begin();
    for (const char* list : {"outputs", "updates", "effects", "inner"}) json[list] = Json::array();
    for (const std::string& name : module.output_names()) {
      json["outputs"].push_back({{"name", name}, {"value", *value++}});
    }
    for (const Updates::Write& write : module.updates().writes()) {
      json["updates"].push_back({{"parameter", index_of(write.target)}, {"value", *value++}});
    }
    for (const Effect& effect : effects) {
      json["effects"].push_back({{"parameter", index_of(effect.target)}, {"value", *value++}, {"trigger", *value++}});
    }
    for (const NamedValue& named : inner) json["inner"].push_back({{"name", named.name}, {"value", *value++}});
    json["sizes"] = std::move(sizes_);
    json["parameters"] = std::move(parameters_);

    const std::string text = json.dump();
    require_bounded(text);
    save_safetensors(path, tensors_, {{"format", std::string(saved_graph_format)}, {"version", "2"}, {"graph", text}});
  }

 private:
  Json function(const Function& original) {
    const Function stored = storable(original);
    return {
        {"nodes", nodes(stored.graph)}, {"inputs", references(stored.inputs)}, {"outputs", references(stored.outputs)}};
  }

  Json nodes(const Graph& graph) {
    Json list = Json::array();
    for (const Node& node : Access::data(graph).nodes) {
      Json json{{"op", node.op.name()}};
      if (const auto* read = node.op.get_if<ReadOp>()) json["parameter"] = index_of(read->parameter);
      if (!node.inputs.empty()) json["inputs"] = references(node.inputs);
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
                   [&](std::shared_ptr<const Function>* subgraph) { return *subgraph ? function(**subgraph) : Json(); },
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
      parameters_.push_back(stored(Access::state(parameter).view(), parameter.name()));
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
