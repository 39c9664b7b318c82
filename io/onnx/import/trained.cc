#include "weft/io/onnx/import/trained.h"

#include <algorithm>
#include <deque>
#include <set>
#include <sstream>

#include "weft/core/message.h"

namespace weft::detail::onnx {
namespace {

using Names = std::vector<std::string>;

std::string note(const Notes& notes, const std::string& key) { return notes.contains(key) ? notes.at(key) : ""; }

/// The names in Python's text that follow `opener`: those in "['a', 'b']", or in "(%a, 2, %b)".
Names names_in(const std::string& text, char opener) {
  Names names;
  for (size_t at = text.find(opener); at < text.size(); at = text.find(opener, at + 1)) {
    const size_t start = at + 1;
    at = std::min(text.find_first_of("',:)] ", start), text.size());
    names.push_back(text.substr(start, at - start));
  }
  return names;
}

const Tensor* floats_in(const Initializer& initializer) {
  const auto* tensor = std::get_if<Tensor>(&initializer.value);
  return tensor != nullptr && is_inexact(tensor->dtype()) ? tensor : nullptr;
}

bool holds_same(const Tensor& a, const Tensor& b, bool transposed) {
  const Sizes& sizes = a.sizes();
  if (a.dtype() != b.dtype()) return false;
  if (!transposed) return sizes == b.sizes() && std::ranges::equal(a.bytes(), b.bytes());
  if (sizes.size() != 2 || b.sizes() != Sizes{sizes[1], sizes[0]}) return false;
  for (int64_t i = 0; i < a.count(); ++i) {
    if (a.at(i).as<double>() != b.at(i % sizes[1] * sizes[0] + i / sizes[1]).as<double>()) return false;
  }
  return true;
}

/// A model from `torch.export`. The graph's notes list the module's tensors, an initializer's say what it was folded
/// from, and a node's quote the call that it stands for.
class ExportedProgram {
 public:
  explicit ExportedProgram(GraphProto& graph) : graph_(graph) {
    // A line is "p_head_weight: PARAMETER target='head.weight'".
    std::istringstream lines(note(graph.notes, "graph_signature"));
    for (std::string line; std::getline(lines, line);) {
      const Names target = names_in(line, '\'');
      if (target.empty()) continue;
      targets_[line.substr(0, line.find(':'))] = target[0];
      is_parameter_[target[0]] = line.find(": PARAMETER") != std::string::npos;
    }
    for (size_t k = 0; k < graph.initializers.size(); ++k) {
      positions_[graph.initializers[k].name] = k;
      for (const std::string& source : sources_of(graph.initializers[k])) holders_[source].push_back(k);
    }
    for (const ValueInfo& input : graph.inputs) computed_.insert(input.name);
    for (const NodeProto& node : graph.nodes) computed_.insert(node.outputs.begin(), node.outputs.end());
  }

  void recover() {
    for (Initializer& initializer : graph_.initializers) initializer.is_trained = stands_for_parameter(initializer);
    for (NodeProto& node : graph_.nodes) {
      mark_fused(node);
      unmerge(node);
    }
    tie();
  }

 private:
  /// The module's tensors that an initializer was made of.
  Names sources_of(const Initializer& initializer) const {
    Names names = names_in(note(initializer.notes, "folded_from"), '\'');
    names.push_back(initializer.name);
    std::erase_if(names, [&](const std::string& name) { return !is_parameter_.contains(name); });
    return names;
  }

  Initializer* floats_named(const std::string& name) {
    Initializer* found = positions_.contains(name) ? &graph_.initializers[positions_.at(name)] : nullptr;
    return found != nullptr && floats_in(*found) != nullptr ? found : nullptr;
  }

  /// One number that was folded from a larger parameter is of its shape, as the scale of attention is.
  bool stands_for_parameter(const Initializer& initializer) const {
    const auto is_large = [&](const Initializer& some) { return floats_in(some) && floats_in(some)->count() > 1; };
    return floats_in(initializer) && std::ranges::any_of(sources_of(initializer), [&](const std::string& source) {
             const auto holds_more = [&](size_t k) { return is_large(graph_.initializers[k]); };
             return is_parameter_.at(source) && (source == initializer.name || is_large(initializer) ||
                                                 std::ranges::none_of(holders_.at(source), holds_more));
           });
  }

  /// Weights that were fused with a normalization have no notes. Equal biases of them may have been merged.
  void mark_fused(NodeProto& node) {
    if (node.op != "Conv" && node.op != "ConvTranspose" && node.op != "Gemm" && node.op != "MatMul") return;
    for (size_t i = 1; i < node.inputs.size(); ++i) {
      Initializer* weight = floats_named(node.inputs[i]);
      if (weight == nullptr || !weight->notes.empty() || is_parameter_.contains(weight->name)) continue;
      if (i == 2 && weight->is_trained == true) {
        node.inputs[i] = copy(*weight, node.inputs[1] + "_bias", true);
      } else {
        weight->is_trained = std::ranges::any_of(is_parameter_, [](const auto& entry) { return entry.second; });
      }
    }
  }

  /// An initializer that the node's call does not name was merged with what the call does name: with the next of the
  /// module's tensors that the file has lost, or else with a literal.
  void unmerge(NodeProto& node) {
    const std::string call = note(node.notes, "fx_node");
    const Names arguments = names_in(call.substr(std::min(call.find("(args"), call.size())), '%');
    std::multiset<std::string> named;
    std::deque<std::string> lost;
    bool is_plain = !arguments.empty();
    for (const std::string& argument : arguments) {
      const bool is_target = targets_.contains(argument);
      const std::string& name = *named.insert(is_target ? targets_.at(argument) : argument);
      if (is_target && !holders_.contains(name)) lost.push_back(name);
      // A value that was optimized away may have been another name for the initializer.
      is_plain = is_plain && (is_target || computed_.contains(name));
    }
    // Several nodes may stand for one call.
    size_t& found = found_[call];
    for (std::string& input : node.inputs) {
      const Initializer* held = floats_named(input);
      if (held == nullptr || held->notes.empty() || sources_of(*held).empty()) continue;
      Names own = names_in(note(held->notes, "folded_from"), '\'');
      own.push_back(input);
      const auto match = std::ranges::find_first_of(named, own);
      if (match != named.end() && (lost.empty() || std::ranges::count(node.inputs, input) == 1)) continue;
      if (match != named.end()) {
        named.erase(match);
      } else if (found < lost.size()) {
        const std::string& target = lost[found++];
        input = copy(*held, target, is_parameter_.at(target));
      } else if (is_plain && held->is_trained == true) {
        input = copy(*held, message("{}_literal", input), false);
      }
    }
  }

  /// Returns the name of a copy, which is made once. A name that holds something else gets a longer one.
  std::string copy(const Initializer& original, const std::string& name, bool is_trained) {
    const Initializer* earlier = floats_named(name);
    if (earlier != nullptr && holds_same(*floats_in(*earlier), *floats_in(original), false)) return name;
    if (positions_.contains(name) || computed_.contains(name)) return copy(original, name + "_", is_trained);
    positions_[name] = graph_.initializers.size();
    graph_.initializers.push_back({name, original.value, is_trained});
    return name;
  }

  /// A second holder of one parameter, as it is or transposed, is computed from the first.
  void tie() {
    std::set<std::string> tied;
    for (const auto& [source, holders] : holders_) {
      const Initializer& first = graph_.initializers[holders[0]];
      for (const size_t k : std::span(holders).subspan(1)) {
        const Initializer& other = graph_.initializers[k];
        if (first.is_trained != true || other.is_trained != true) continue;
        if (sources_of(first).size() > 1 || sources_of(other).size() > 1 || other.name == first.name) continue;
        // A symmetric matrix that was folded from the parameter itself is its transpose.
        const bool is_same = holds_same(*floats_in(first), *floats_in(other), false);
        const bool turns = (!is_same || first.name == source) && holds_same(*floats_in(first), *floats_in(other), true);
        if (!is_same && !turns) continue;
        graph_.nodes.insert(graph_.nodes.begin(),
                            {turns ? "Transpose" : "Identity", "", {first.name}, {other.name}, {}});
        tied.insert(other.name);
      }
    }
    std::erase_if(graph_.initializers, [&](const Initializer& initializer) { return tied.contains(initializer.name); });
  }

  GraphProto& graph_;
  std::map<std::string, std::string> targets_;          ///< The module's name for each that calls use.
  std::map<std::string, bool> is_parameter_;            ///< By the module's name.
  std::map<std::string, std::vector<size_t>> holders_;  ///< The initializers that were made of each.
  std::map<std::string, size_t> positions_;             ///< Of the initializers.
  std::map<std::string, size_t> found_;                 ///< By call, how many of its lost tensors are restored.
  std::set<std::string> computed_;
};

/// The TorchScript exporter writes the second of two equal tensors as an Identity of the first.
void split_identities(GraphProto& graph) {
  std::map<std::string, size_t> positions;
  for (size_t k = 0; k < graph.initializers.size(); ++k) positions[graph.initializers[k].name] = k;
  std::erase_if(graph.nodes, [&](const NodeProto& node) {
    if (node.op != "Identity" || node.inputs.size() != 1 || node.outputs.size() != 1) return false;
    const auto found = positions.find(node.inputs[0]);
    const bool is_output = std::ranges::count(graph.outputs, node.outputs[0], &ValueInfo::name) > 0;
    if (found == positions.end() || is_output) return false;
    graph.initializers.push_back({node.outputs[0], graph.initializers[found->second].value});
    return true;
  });
}

}  // namespace

void recover_parameters(ModelProto& model) {
  GraphProto& graph = model.graph;
  if (graph.notes.contains("graph_signature")) {
    ExportedProgram(graph).recover();
  } else if (model.producer == "pytorch") {
    split_identities(graph);
  }
  for (Initializer& initializer : graph.initializers) {
    if (floats_in(initializer) == nullptr) continue;
    if (initializer.notes.contains("kind")) initializer.is_trained = initializer.notes.at("kind") == "PARAMETER";
    if (model.producer == own_name) initializer.is_trained = true;
  }
}

}  // namespace weft::detail::onnx
