#include "weft/autograd/backward_pass.h"

#include <algorithm>

#include "weft/core/graph/node.h"
#include "weft/core/graph/op/attributes.h"
#include "weft/ops/expand.h"
#include "weft/ops/rules.h"

namespace weft::detail {
namespace {

class BackwardPass {
 public:
  BackwardPass(const Values& wrt, Purpose purpose)
      : graph_(wrt[0].graph()), data_(Access::data(graph_)), first_(data_.size()), purpose_(purpose) {
    for (const Value& value : wrt) {
      is_source_[Access::id(value)] = true;
      first_ = std::min(first_, Access::id(value).node);
    }
  }

  /// Carries seeds back through the nodes from `first` on.
  void sweep(const Values& of, const Values& seeds, int32_t first, int depth) {
    std::vector<int32_t> nodes =
        needed_nodes(data_, ids_in(graph_, of, "grad"), Follow::differentiable_inputs, std::max(first, first_));
    for (const int32_t n : nodes) {
      for (size_t i = 0; i < data_.nodes[n].inputs.size(); ++i) depends_[{n}] |= wants(data_.nodes[n], i);
    }
    for (size_t k = 0; k < of.size(); ++k) accumulate(Access::id(of[k]), seeds[k]);
    for (; !nodes.empty(); nodes.pop_back()) {
      if (depends_.get({nodes.back()})) visit(nodes.back(), depth);
    }
  }

  Value gradient(ValueId id) const { return Access::value(graph_, gradients_.get(id)); }

 private:
  /// Whether a gradient of this value would go anywhere.
  bool is_active(ValueId id) const {
    if (!depends_.get({id.node}) && !is_source_.get(id)) return false;
    const TensorType& type = data_.type(id);
    return is_inexact(type.dtype) && std::ranges::count(type.shape, Dim(0)) == 0;
  }

  bool wants(const Node& node, size_t input) const {
    return node.op.signature().input(input).role == InputRole::differentiable && is_active(node.inputs[input]);
  }

  void accumulate(ValueId id, const Value& part) {
    if (!part.defined() || !is_active(id)) return;
    const Value total = gradient(id);
    gradients_[id] = Access::id(total.defined() ? total + part : part);
  }

  void visit(int32_t index, int depth) {
    const Node& node = data_.nodes[index];
    Values douts(node.outputs.size());
    for (int32_t k = 0; k < std::ssize(douts); ++k) douts[k] = gradient({index, k});
    if (std::ranges::none_of(douts, &Value::defined)) return;

    Origin origin = node.origin;
    origin.backward = origin.intermediate = true;
    const InheritScope scope(graph_, origin);
    const int32_t first_added = data_.size();
    if (!apply_rule(index, douts)) sweep_decomposition(node, douts, depth);

    // What leaves the rule of a user's op is no longer an intermediate.
    for (size_t i = 0; i < node.inputs.size() && !node.origin.intermediate; ++i) {
      const ValueId result = wants(node, i) ? Access::id(gradient(node.inputs[i])) : ValueId();
      if (result.node >= first_added) data_.nodes[result.node].origin.intermediate = false;
    }
  }

  bool apply_rule(int32_t index, const Values& douts) {
    const Node& node = data_.nodes[index];
    std::vector<bool> wanted(node.inputs.size());
    for (size_t i = 0; i < wanted.size(); ++i) wanted[i] = wants(node, i);
    const Gradients gradients = node.op.body().call_gradient(Access::backward(
        values_of(graph_, node.inputs), outputs_of(graph_, index), douts, wanted, purpose_ == Purpose::forward_mode));
    for (size_t i = 0; i < wanted.size() && !gradients.empty(); ++i) {
      const Value part = i < gradients.size() ? gradients[i] : Value();
      // Only an op with a subgraph can know that no path leads to an input.
      if (wanted[i] && (part.defined() || !has_subgraph(node.op))) accumulate(node.inputs[i], checked(node, i, part));
    }
    return !gradients.empty();
  }

  Value checked(const Node& node, size_t input, const Value& gradient) const {
    const std::string& name = node.op.signature().input(input).name;
    const TensorType& type = data_.type(node.inputs[input]);
    if (!gradient.defined()) {
      fail_at(data_.ambient, message("{} has no rule for its input \"{}\"", node.op.name(), name));
    }
    if (gradient.dtype() != type.dtype || !may_equal(gradient.shape(), type.shape)) {
      fail_at(data_.ambient, message("the rule of {} gives {} for its input \"{}\", which is {}", node.op.name(),
                                     gradient.type(), name, type));
    }
    return reshaped(gradient, type.shape);
  }

  void sweep_decomposition(const Node& node, const Values& douts, int depth) {
    if (depth == max_decomposition_depth) fail_at(data_.ambient, "its decomposition never ends");
    const int32_t first_added = data_.size();
    const Values inputs = with_constants_stopped(node.op, values_of(graph_, node.inputs));
    const Values results = expand(graph_, node.op, inputs, node.outputs);
    if (results.empty()) fail_at(data_.ambient, message("{} has neither a rule nor a decomposition", node.op.name()));
    check_stand_ins(node, results);
    Values seeds = douts;
    for (size_t k = 0; k < seeds.size(); ++k) {
      if (seeds[k].defined()) seeds[k] = reshaped(seeds[k], results[k].shape());
    }
    sweep(results, seeds, first_added, depth + 1);
  }

  Graph graph_;
  GraphData& data_;
  int32_t first_;  // No earlier node depends on a source.
  Purpose purpose_;
  ValueMap<bool> is_source_;
  ValueMap<bool> depends_;  // By node, whether it depends on a source.
  ValueMap<ValueId> gradients_;
};

}  // namespace

Values backward_pass(const Values& of, const Values& wrt, const Values& seeds, Purpose purpose) {
  if (wrt.empty()) return {};
  BackwardPass pass(wrt, purpose);
  pass.sweep(of, seeds, 0, 0);
  Values gradients;
  for (const Value& value : wrt) gradients.push_back(pass.gradient(Access::id(value)));
  return gradients;
}

}  // namespace weft::detail
