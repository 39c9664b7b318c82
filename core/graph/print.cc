#include "weft/core/graph/print.h"

#include <algorithm>
#include <map>

#include "weft/core/graph/function.h"

namespace weft {
namespace detail {
namespace {

std::string value_name(ValueId id) {
  if (!id.present()) return "none";
  return id.output == 0 ? message("%{}", id.node) : message("%{}.{}", id.node, id.output);
}

std::string value_names(const std::vector<ValueId>& ids) {
  std::vector<std::string> names;
  std::ranges::transform(ids, std::back_inserter(names), value_name);
  return join(names);
}

std::string node_title(const Node& node) {
  if (const auto* input = node.op.get_if<InputOp>()) return message("input \"{}\"", input->name);
  if (const auto* read = node.op.get_if<ReadOp>()) return message("read \"{}\"", read->parameter.name());
  return to_string(node.op);
}

std::string node_line(const Node& node, int32_t index) {
  std::vector<std::string> outputs, notes;
  for (int32_t k = 0; k < std::ssize(node.outputs); ++k) {
    outputs.push_back(message("{}: {}", value_name({index, k}), node.outputs[k]));
  }
  if (node.origin.scope) notes.push_back(*node.origin.scope);
  if (node.origin.backward) notes.push_back(op_label(node.origin));
  if (node.origin.pin) notes.push_back("on " + *node.origin.pin);
  return message("{} = {}{}{}\n", join(outputs), node_title(node),
                 node.inputs.empty() ? "" : "(" + value_names(node.inputs) + ")",
                 notes.empty() ? "" : "  # " + join(notes));
}

/// A node's subgraphs follow it, indented, and number their own values.
std::string listing(const GraphData& graph, const std::vector<bool>& shown, const std::string& indent = "") {
  std::string text;
  for (int32_t n = 0; n < std::ssize(shown); ++n) {
    if (!shown[n]) continue;
    text += indent + node_line(graph.nodes[n], n);
    for (const Field& field : graph.nodes[n].op.fields()) {
      const auto* subgraph = std::get_if<std::shared_ptr<const Function>*>(&field.target);
      if (subgraph == nullptr) continue;
      const Function& function = ***subgraph;
      const GraphData& inner = Access::data(function.graph);
      text += message("{}  {}({}) -> {}\n", indent, field.name, value_names(function.inputs),
                      value_names(function.outputs));
      text += listing(inner, reachable(inner, function.outputs, Follow::all_inputs), indent + "    ");
    }
  }
  return text;
}

/// A DOT string that displays as `text`. Labels give meaning to backslashes and to HTML entities.
std::string dot_quoted(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') {
      quoted += {'\\', c};
    } else if (c == '&') {
      quoted += "&amp;";
    } else if (c == '\n') {
      quoted += "\\n";
    } else {
      quoted += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  return quoted + "\"";
}

}  // namespace
}  // namespace detail

using detail::Access;
using detail::message;

std::string to_string(const Graph& graph) {
  const detail::GraphData& data = Access::data(graph);
  return detail::listing(data, std::vector<bool>(data.nodes.size(), true));
}

std::string to_string(const Value& value) {
  const detail::GraphData& data = Access::data(value);
  return detail::listing(data, reachable(data, {Access::id(value)}, detail::Follow::all_inputs));
}

std::string to_dot(const Values& outputs) {
  require(!outputs.empty(), "to_dot: there are no outputs");
  const detail::GraphData& data = Access::data(outputs[0]);
  const std::vector<bool> shown =
      reachable(data, detail::ids_in(outputs[0].graph(), outputs, "to_dot"), detail::Follow::all_inputs);

  std::map<std::string, std::string> nodes_by_scope;
  std::string edges;
  for (int32_t n = 0; n < std::ssize(shown); ++n) {
    if (!shown[n]) continue;
    const detail::Node& node = data.nodes[n];
    nodes_by_scope[node.origin.scope ? *node.origin.scope : ""] += message(
        "  n{} [label={}{}];\n", n, detail::dot_quoted(message("{}\n{}", detail::node_title(node), node.outputs[0])),
        node.origin.backward ? ", style=filled" : "");
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!node.inputs[i].present()) continue;
      const bool shape_only = node.op.signature().input(i).role == detail::InputRole::shape;
      edges += message("  n{} -> n{}{};\n", node.inputs[i].node, n, shape_only ? " [style=dashed]" : "");
    }
  }

  std::string dot = "digraph weft {\n  node [shape=box];\n";
  int cluster = 0;
  for (const auto& [scope, nodes] : nodes_by_scope) {
    dot += scope.empty()
               ? nodes
               : message("subgraph cluster_{} {{\n  label={};\n{}}}\n", cluster++, detail::dot_quoted(scope), nodes);
  }
  return dot + edges + "}\n";
}

}  // namespace weft
