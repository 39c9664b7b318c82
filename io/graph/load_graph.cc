#include <algorithm>

#include "weft/core/graph/function.h"
#include "weft/core/graph/op/attributes.h"
#include "weft/core/tensor/dim_parts.h"
#include "weft/io/graph/saved_graph.h"
#include "weft/io/graph/stored_graph.h"
#include "weft/io/json.h"
#include "weft/io/tensors/safetensors.h"

namespace weft {
namespace detail {
namespace {

/// The item of a list that a number in the file stands for.
template <class List>
const auto& item(const List& list, const Json& index, std::string_view what) {
  const int64_t position = integer_from(index);
  require(position >= 0 && position < std::ssize(list), "there is no {} {} at this point", what, position);
  return list[position];
}

Origin origin_of(const Json& node) {
  const auto text = [&](const char* key) {
    return node.contains(key) ? std::make_shared<const std::string>(text_from(node[key])) : nullptr;
  };
  return {.scope = text("scope"),
          .pin = text("backend"),
          .op = node.contains("part_of") ? &label_named(text_from(node["part_of"])) : nullptr,
          .backward = flag_from(node.value("backward", Json(false))),
          .intermediate = flag_from(node.value("intermediate", Json(false)))};
}

/// A graph, and what each node of the file became in it.
struct Nodes {
  Graph graph;
  std::vector<Values> results;

  Value operator[](const Json& reference) const {
    require(list_from(reference).size() == 2, "a value must be [node, output]");
    return item(item(results, reference[0], "node"), reference[1], "output");
  }

  Values listed(const Json& references) const {
    Values values;
    for (const Json& reference : list_from(references)) values.push_back((*this)[reference]);
    return values;
  }

  NamedValues named(const Json& entries) const {
    NamedValues values;
    for (const Json& entry : list_from(entries)) {
      values.push_back({text_from(member(entry, "name")), (*this)[member(entry, "value")]});
    }
    return values;
  }
};

/// Nodes enter through the same checks as a program's, so a file cannot make a graph that code could not.
class Reader {
 public:
  explicit Reader(NamedTensors tensors) : tensors_(std::move(tensors)) {}

  GraphModule module(const Json& json) {
    for (const Json& expression : list_from(member(json, "sizes"))) sizes_.push_back(size_expression(expression));
    for (const Json& entry : list_from(member(json, "parameters"))) {
      parameters_.emplace_back(tensor(entry), text_from(member(entry, "name")));
    }
    const Nodes values = nodes(json);
    Updates updates;
    for (const Json& entry : list_from(member(json, "updates"))) {
      updates += assign(parameter(entry), {values[member(entry, "value")], nowhere});
    }
    for (const Json& entry : list_from(member(json, "effects"))) {
      const Value value = values[member(entry, "value")];
      check_assignable(parameter(entry), value.type(), nowhere);
      add_effect(values[member(entry, "trigger")], parameter(entry), value);
    }
    return {values.listed(member(json, "inputs")), values.named(member(json, "outputs")), updates,
            values.named(member(json, "inner"))};
  }

 private:
  Nodes nodes(const Json& json) {
    Nodes made;
    for (const Json& node : list_from(member(json, "nodes"))) {
      try {
        made.results.push_back(added(node, made));
      } catch (const Error& error) {
        fail("node {}: {}", made.results.size(), error.what());
      }
    }
    return made;
  }

  Values added(const Json& node, const Nodes& earlier) {
    const std::string& name = text_from(member(node, "op"));
    const InheritScope scope(earlier.graph, origin_of(node));
    const Op* op = storable_op(name);
    require(op != nullptr, "this version of Weft has no op \"{}\"", name);
    if (op->get_if<ReadOp>() != nullptr) return {earlier.graph.read(parameter(node), nowhere)};

    Values inputs;
    if (node.contains("inputs")) {
      for (const Json& value : list_from(node["inputs"])) inputs.push_back(value.is_null() ? Value() : earlier[value]);
    }
    const auto read = [&](const Field& field, const Json& json) { read_attribute(field, json); };
    return apply_all(earlier.graph, with_attributes(*op, node.value("attributes", Json::object()), read), inputs,
                     nowhere);
  }

  void read_attribute(const Field& field, const Json& json) {
    const auto read = Overloaded{[&](Dim* dim) { *dim = size(json); },
                                 [&](Shape* shape) {
                                   shape->clear();
                                   for (const Json& dim : list_from(json)) shape->push_back(size(dim));
                                 },
                                 [&](Tensor* target) { *target = tensor(json); },
                                 [&](std::shared_ptr<const Function>* function) { *function = subgraph(json); },
                                 [&](auto) { read_field(field, json); }};
    std::visit(read, field.target);
  }

  std::shared_ptr<const Function> subgraph(const Json& json) {
    const Nodes values = nodes(json);
    const Function function{values.graph, ids_in(values.graph, values.listed(member(json, "inputs")), "subgraph"),
                            ids_in(values.graph, values.listed(member(json, "outputs")), "subgraph")};
    std::vector<ValueId> sources;
    for (const Values& results : values.results) {
      const Op& op = producer(results.at(0)).op;
      require(op.get_if<ReadOp>() == nullptr, "a subgraph may not read a parameter");
      if (op.get_if<InputOp>() != nullptr) sources.push_back(Access::id(results[0]));
    }
    require(std::ranges::is_permutation(sources, function.inputs), "a subgraph must list each of its inputs once");
    return std::make_shared<const Function>(function);
  }

  Dim size(const Json& json) const {
    if (json.is_object()) return item(sizes_, member(json, "size"), "size");
    return json.is_string() ? Dim(text_from(json)) : Dim(integer_from(json));
  }

  Dim size_expression(const Json& json) const {
    require(list_from(json).size() == 3, "a size must be [operation, a, b]");
    const auto* found = std::ranges::find(size_operations, text_from(json[0]));
    require(found != size_operations.end(), "sizes have no operation \"{}\"", text_from(json[0]));
    return assembled({static_cast<DimParts::Kind>(found - size_operations.begin()), size(json[1]), size(json[2])});
  }

  /// Each tensor serves once, so that a small file cannot ask for many copies of it.
  Tensor tensor(const Json& json) {
    const std::string& name = text_from(member(json, "tensor"));
    auto stored = tensors_.extract(name);
    require(!stored.empty(), "the tensor \"{}\" is missing, or used twice", name);
    Tensor pairs = std::move(stored.mapped());
    if (!flag_from(json.value("complex", Json(false)))) return pairs;
    const Sizes& sizes = pairs.sizes();
    require(pairs.dtype() == f64 && !sizes.empty() && sizes.back() == 2, "\"{}\" does not hold pairs of float64", name);
    Tensor numbers = Tensor::uninitialized(c128, {sizes.begin(), sizes.end() - 1});
    std::ranges::copy(pairs.bytes(), numbers.bytes().begin());
    return numbers;
  }

  const Parameter& parameter(const Json& json) const {
    return item(parameters_, member(json, "parameter"), "parameter");
  }

  NamedTensors tensors_;
  Shape sizes_;
  Parameters parameters_;
};

}  // namespace
}  // namespace detail

GraphModule load_graph(const std::string& path) {
  auto [tensors, metadata] = load_safetensors(path);
  try {
    require(metadata["format"] == detail::saved_graph_format, "it holds tensors, but no saved graph");
    require(metadata["version"] == "1" || metadata["version"] == "2",
            "it has version {}, and this Weft reads versions 1 and 2", metadata["version"]);
    return detail::Reader(std::move(tensors)).module(detail::parse_json(metadata["graph"]));
  } catch (const Error& error) {
    fail("load_graph: {}: {}", path, error.what());
  }
}

}  // namespace weft
