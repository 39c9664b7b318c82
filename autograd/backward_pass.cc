#include "weft/autograd/backward_pass.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "weft/core/graph/node.h"
#include "weft/ops/elementwise/binary.h"
#include "weft/ops/elementwise/unary.h"
#include "weft/ops/expand.h"
#include "weft/ops/shape/reshape.h"

namespace weft::detail {
namespace {

constexpr int max_decomposition_depth = 64;

int64_t key_of(ValueId id) { return (int64_t{id.node} << 32) + id.output; }

class BackwardPass {
 public:
  BackwardPass(const Values& wrt, Purpose purpose)
      : graph_(wrt[0].graph()), data_(Access::data(graph_)), first_(node_count()), purpose_(purpose) {
    for (const Value& value : wrt) {
      sources_.insert(key_of(Access::id(value)));
      first_ = std::min(first_, Access::id(value).node);
    }
  }

  /// Carries seeds back through the nodes from `first` on.
  void sweep(const Values& of, const Values& seeds, int32_t first, int depth) {
    int32_t end = first = std::max(first, first_);
    for (const Value& value : of) end = std::max(end, Access::id(value).node + 1);
    mark_dependents(first, end);
    for (size_t k = 0; k < of.size(); ++k) accumulate(Access::id(of[k]), seeds[k]);
    for (int32_t node = end - 1; node >= first; --node) {
      if (depends_[node - first_]) visit(node, depth);
    }
  }

  Value gradient(ValueId id) const {
    const auto found = gradients_.find(key_of(id));
    return found != gradients_.end() ? found->second : Value();
  }

 private:
  int32_t node_count() const { return static_cast<int32_t>(data_.nodes.size()); }

  /// Whether a gradient of this value would go anywhere.
  bool is_active(ValueId id) const {
    if (!id.present() || id.node < first_) return false;
    const TensorType& type = data_.type(id);
    return (depends_[id.node - first_] || sources_.contains(key_of(id))) && is_inexact(type.dtype) &&
           std::ranges::count(type.shape, Dim(0)) == 0;
  }

  bool wants(const Node& node, size_t input) const {
    return node.op.signature().input(input).role == InputRole::differentiable && is_active(node.inputs[input]);
  }

  void mark_dependents(int32_t first, int32_t end) {
    depends_.resize(node_count() - first_);
    for (int32_t n = first; n < end; ++n) {
      const Node& node = data_.nodes[n];
      for (size_t i = 0; i < node.inputs.size() && !depends_[n - first_]; ++i) depends_[n - first_] = wants(node, i);
    }
  }

  void accumulate(ValueId id, const Value& part) {
    if (!part.defined() || !is_active(id)) return;
    Value& total = gradients_[key_of(id)];
    total = total.defined() ? total + part : part;
  }

  void visit(int32_t index, int depth) {
    const Node& node = data_.nodes[index];
    Values douts(node.outputs.size());
    for (int32_t k = 0; k < std::ssize(douts); ++k) douts[k] = gradient({index, k});
    if (std::ranges::none_of(douts, &Value::defined)) return;

    Origin origin = node.origin;
    origin.backward = origin.intermediate = true;
    const InheritScope scope(graph_, origin);
    const int32_t first_added = node_count();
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
      if (wanted[i]) accumulate(node.inputs[i], checked(node, i, i < gradients.size() ? gradients[i] : Value()));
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
    const int32_t first_added = node_count();
    Values inputs = values_of(graph_, node.inputs);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!wants(node, i) && is_active(node.inputs[i])) inputs[i] = stop_gradient(inputs[i]);
    }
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
  std::unordered_set<int64_t> sources_;
  std::vector<bool> depends_;  // By node, from `first_` on.
  std::unordered_map<int64_t, Value> gradients_;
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
