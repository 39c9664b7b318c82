#include <algorithm>
#include <set>

#include "weft/core/plan/liveness.h"
#include "weft/core/tensor/dim_parts.h"
#include "weft/io/file.h"
#include "weft/io/graph/stored_graph.h"
#include "weft/io/onnx/export/lowering.h"
#include "weft/io/onnx/onnx.h"
#include "weft/ops/create/random_op.h"

namespace weft {
namespace detail::onnx {
namespace {

using Names = std::vector<std::string>;
using IsRead = std::function<bool(int32_t output)>;

ValueInfo info_of(const std::string& name, const TensorType& type) {
  return {name, type.dtype, std::vector<std::optional<Dim>>(type.shape.begin(), type.shape.end())};
}

/// Gives lowered nodes their names. Constants and sizes go into the outermost graph, where subgraphs see them too.
class Writer {
 public:
  explicit Writer(const GraphModule& module) : module_(module) {}

  ModelProto write() && {
    const Graph graph = module_.graph();
    const Function function =
        lowered({graph, ids_in(graph, module_.inputs(), "save_onnx"), ids_in(graph, module_.outputs(), "save_onnx")});
    for (const std::string& name : module_.input_names()) names_.take(name);
    for (size_t k = 0; k < function.outputs.size(); ++k) {
      const std::string& name = module_.output_names()[k];
      require(names_.take(name) == name, "\"{}\" names both an input and an output", name);
    }
    write_function(function, module_.input_names(), {}, module_.output_names(), top_);
    require(refused_.empty(), "ONNX cannot express {}", join({refused_.begin(), refused_.end()}));
    return {.graph = std::move(top_), .opset = written_opset, .own_nodes = std::move(own_nodes_)};
  }

 private:
  /// The function's first inputs are the graph's, and the rest are `outer` values.
  void write_function(const Function& function, const Names& inputs, const Names& outer, const Names& outputs,
                      GraphProto& proto) {
    const GraphData& data = Access::data(function.graph);
    std::vector<Names> names(data.nodes.size());
    for (size_t i = 0; i < function.inputs.size(); ++i) {
      names[function.inputs[i].node] = {i < inputs.size() ? inputs[i] : outer[i - inputs.size()]};
      if (i < inputs.size()) proto.inputs.push_back(info_of(inputs[i], data.type(function.inputs[i])));
    }
    const std::vector<bool> needed = reachable(data, function.outputs, Follow::data_inputs);
    const Liveness live(data, function.outputs);
    for (int32_t n = 0; n < std::ssize(needed); ++n) {
      if (!needed[n] || !names[n].empty()) continue;
      Names operands;
      for (const ValueId id : data.nodes[n].inputs) {
        if (id.present() && needed[id.node]) operands.push_back(names[id.node][id.output]);
      }
      const auto is_read = [&](int32_t k) { return live.is_read(ValueId{n, k}); };
      names[n] = write_node(data.nodes[n], operands, is_read, proto);
    }
    for (size_t k = 0; k < outputs.size(); ++k) {
      const ValueId id = function.outputs[k];
      proto.nodes.push_back({"Identity", "", {names[id.node][id.output]}, {outputs[k]}, {}});
      proto.outputs.push_back(info_of(outputs[k], data.type(id)));
    }
  }

  Names write_node(const Node& node, const Names& operands, const IsRead& is_read, GraphProto& proto) {
    if (std::ranges::any_of(node.outputs, is_complex, &TensorType::dtype)) refused_.insert("complex numbers");
    if (const auto* fixed = node.op.get_if<ConstantOp>()) return {constant(fixed->value)};
    if (const auto* list = node.op.get_if<SizeList>()) return {sizes(list->sizes)};
    if (const auto* read = node.op.get_if<ReadOp>())
      return {initializer(read->parameter.name(), read->parameter.value())};
    const auto* foreign = node.op.get_if<Foreign>();
    if (foreign == nullptr) {
      refused_.insert(node.op.name());
      return Names(node.outputs.size());
    }
    const std::string name = (node.origin.scope ? *node.origin.scope + "/" : "") + node.origin.op->name;
    Names outputs = fresh(name + (node.origin.backward ? "_grad" : ""), node.outputs.size());
    NodeProto written{foreign->op, outputs[0], operands, outputs, foreign->attributes};
    if (!foreign->bodies.empty()) add_bodies(*foreign, is_read, written);
    if (foreign->rule) add_rule(*foreign->rule, written);
    const bool is_hidden = foreign->op.starts_with(own_name) && !in_rule_;
    for (size_t k = 0; is_hidden && k < outputs.size(); ++k) {
      proto.nodes.push_back(
          {"Identity", outputs[k], {operands[operands.size() - outputs.size() + k]}, {outputs[k]}, {}});
    }
    (is_hidden ? own_nodes_ : proto.nodes).push_back(std::move(written));
    return outputs;
  }

  void add_rule(const Function& rule, NodeProto& node) {
    const bool was_in_rule = std::exchange(in_rule_, true);
    GraphProto inner;
    write_function(rule, fresh("argument", rule.inputs.size()), {}, fresh("result", rule.outputs.size()), inner);
    node.attributes["rule"] = std::make_shared<const GraphProto>(std::move(inner));
    in_rule_ = was_in_rule;
  }

  /// A runtime would fill every stack of a loop, so those that nothing reads are left out.
  void add_bodies(Foreign op, const IsRead& is_read, NodeProto& node) {
    const Names outer(node.inputs.begin() + op.arguments, node.inputs.end());
    node.inputs.resize(op.arguments);
    for (auto k = static_cast<int32_t>(node.outputs.size()) - 1; k >= op.kept; --k) {
      if (is_read(k)) continue;
      for (auto& [name, body] : op.bodies) body.outputs.erase(body.outputs.begin() + k);
      node.outputs.erase(node.outputs.begin() + k);
    }
    for (const auto& [name, body] : op.bodies) {
      GraphProto inner;
      write_function(body, fresh("argument", body.inputs.size() - outer.size()), outer,
                     fresh("result", body.outputs.size()), inner);
      node.attributes[name] = std::make_shared<const GraphProto>(std::move(inner));
    }
  }

  Names fresh(const std::string& wanted, size_t count) {
    Names names(count);
    for (std::string& name : names) name = names_.take(wanted);
    return names;
  }

  std::string initializer(const std::string& wanted, const Tensor& tensor) {
    return top_.initializers.emplace_back(Initializer{names_.take(wanted), tensor}).name;
  }

  /// A node, not an initializer: a reader takes those for parameters.
  std::string constant(const Tensor& tensor) {
    const std::string_view bytes(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
    const auto [entry, is_new] = constants_.try_emplace({to_string(tensor.type()), bytes});
    if (is_new) entry->second = outermost("Constant", {}, {{"value", tensor}});
    return entry->second;
  }

  std::string outermost(const std::string& op, const Names& inputs, Attributes attributes = {}) {
    const Names outputs = fresh(op == "Constant" ? "constant" : "size", 1);
    top_.nodes.push_back({op, "", inputs, outputs, std::move(attributes)});
    return outputs[0];
  }

  std::string sizes(const Shape& shape) {
    if (is_constant(shape)) return constant(Tensor::from(sizes_of(shape)));
    Names parts;
    for (const Dim& dim : shape) parts.push_back(size(dim));
    return parts.size() == 1 ? parts[0] : outermost("Concat", parts, {{"axis", int64_t{0}}});
  }

  /// One size, as int64[1].
  std::string size(const Dim& dim) {
    if (dim.is_constant()) return sizes({dim});
    if (!sizes_.contains(dim)) sizes_.emplace(dim, name_of(dim) != nullptr ? measured(dim) : computed(parts_of(dim)));
    return sizes_.at(dim);
  }

  std::string measured(const Dim& dim) {
    for (size_t i = 0; i < module_.inputs().size(); ++i) {
      const Shape& shape = module_.inputs()[i].shape();
      const int64_t axis = std::ranges::find(shape, dim) - shape.begin();
      if (axis == std::ssize(shape)) continue;
      return outermost("Shape", {module_.input_names()[i]}, {{"start", axis}, {"end", axis + 1}});
    }
    fail("no input gives the size \"{}\"", dim);
  }

  std::string computed(const DimParts& parts) {
    using Kind = DimParts::Kind;
    if (parts.kind == Kind::deferred) return size(parts.a);
    const std::string a = size(parts.a), b = size(parts.b);
    if (parts.kind == Kind::broadcast) return outermost("Where", {outermost("Equal", {a, size(1)}), b, a});
    // Div rounds toward zero, and Mod as sizes do.
    if (parts.kind == Kind::divide) return outermost("Div", {outermost("Sub", {a, outermost("Mod", {a, b})}), b});
    static const std::map<Kind, std::string> ops{
        {Kind::add, "Add"}, {Kind::multiply, "Mul"}, {Kind::min, "Min"}, {Kind::max, "Max"}};
    return outermost(ops.at(parts.kind), {a, b});
  }

  const GraphModule& module_;
  GraphProto top_;
  std::vector<NodeProto> own_nodes_;
  bool in_rule_ = false;  ///< Only Weft reads a gradient rule, so our own ops stand in it as they are.
  UniqueNames names_;
  std::map<std::pair<std::string, std::string_view>, std::string> constants_;  ///< The bytes are those in `top_`.
  DimMap<std::string> sizes_;
  std::set<std::string> refused_;
};

/// The state of an Rng is no loss: the runtime's generator takes its place.
void require_stateless(const GraphModule& module) {
  require(module.updates().writes().empty(),
          "ONNX has no updates. Leave them out, or make their values outputs with Updates::next");
  std::vector<Effect> effects = effects_of(module.graph(), results_of(module));
  const GraphData& data = Access::data(module.graph());
  for (const Node& node : data.nodes) {
    if (node.op.get_if<RandomDraw>() == nullptr) continue;
    const auto* state = data.nodes[node.inputs[0].node].op.get_if<ReadOp>();
    std::erase_if(effects, [&](const Effect& effect) { return state != nullptr && effect.target == state->parameter; });
  }
  if (effects.empty()) return;
  fail("ONNX has no updates, but a run of this model updates \"{}\". Build it from nn::eval(model), or use save_graph",
       effects[0].target.name());
}

}  // namespace
}  // namespace detail::onnx

void save_onnx(const std::string& path, const GraphModule& module) {
  using namespace detail;
  in_context("save_onnx", [&] {
    onnx::require_stateless(module);
    write_file(path, {bytes_of(onnx::serialized(onnx::Writer(module).write()))});
  });
}

}  // namespace weft
