#include "weft/autograd/backward_pass.h"

#include <algorithm>
#include <cmath>

#include "weft/autograd/control/cond_op.h"
#include "weft/autograd/control/scan_op.h"
#include "weft/autograd/selections.h"
#include "weft/core/graph/op/attributes.h"
#include "weft/ops/elementwise/logic_op.h"
#include "weft/ops/elementwise/subtract_op.h"
#include "weft/ops/expand.h"
#include "weft/ops/shape/broadcast_op.h"

namespace weft::detail {
namespace {

/// Whether each element of the node's one result comes from elements that a mask of it can be carried back to.
bool keeps_places(const Node& node) {
  const OpTraits& traits = node.op.signature().traits;
  return traits.reshapes || (traits.elementwise && node.outputs.size() == 1) ||
         (traits.exact && node.op.get_if<BroadcastTo>() != nullptr);
}

/// For each input, the value of the first input under which it counts, if it does so under only one.
std::vector<std::optional<bool>> sides_of(const Op& op) {
  if (!op.signature().traits.exact) return {};
  if (op.get_if<Where>() != nullptr) return {std::nullopt, true, false};
  const auto* branch = op.get_if<Cond>();
  return branch != nullptr ? branch->sides() : std::vector<std::optional<bool>>();
}

/// Whether `part` is sure to be 0 where `dout` is, which spares the commonest rules a guard.
bool keeps_zeros(const Value& part, const Value& dout) {
  const auto is_dout = [&](const Value& x) { return Access::id(x) == Access::id(dout); };
  if (is_dout(part)) return true;
  if (producer(part).op.get_if<SubtractGrad>() != nullptr) return is_dout(input_of(part, 2));
  if (!is_product(part) || !is_dout(input_of(part, 0)) || !is_float(part.dtype())) return false;
  const auto* factor = producer(input_of(part, 1)).op.get_if<ConstantOp>();
  return factor != nullptr && factor->value.count() == 1 && std::isfinite(factor->value.item<double>());
}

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
  void sweep(const Values& of, const Values& seeds, int32_t first, int depth, Selection seeded = Selection::all) {
    std::vector<int32_t> nodes =
        needed_nodes(data_, ids_in(graph_, of, "grad"), Follow::differentiable_inputs, std::max(first, first_));
    for (const int32_t n : nodes) {
      for (size_t i = 0; i < data_.nodes[n].inputs.size(); ++i) depends_[{n}] |= wants(data_.nodes[n], i);
    }
    for (size_t k = 0; k < of.size(); ++k) accumulate(Access::id(of[k]), seeds[k], seeded);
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

  void accumulate(ValueId id, const Value& part, Selection selection) {
    if (!part.defined() || !is_active(id)) return;
    const Value total = gradient(id);
    gradients_[id] = Access::id(total.defined() ? added_gradients(total, part) : part);
    // A selection matters only to the rule that computes the value.
    if (!depends_.get({id.node}) || !keeps_places(data_.nodes[id.node])) return;
    selected_[id] = total.defined() ? selections_.merged(selected_.get(id), selection) : selection;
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
    if (!apply_rule(index, douts)) sweep_decomposition(node, douts, depth, selected_.get({index}));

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
    const Selection selection = selected_.get({index});
    const bool is_guarded = selection != Selection::all && !node.op.signature().traits.reshapes;
    const Shape& full = node.outputs[0].shape;
    Values inputs = values_of(graph_, node.inputs);
    // The rule must not add up what it is not to keep, so it is given no input that it would have to sum to.
    std::vector<Shape> shapes(is_guarded ? inputs.size() : 0);
    for (size_t i = 0; i < shapes.size(); ++i) {
      if (!wanted[i]) continue;
      const auto* alignment = node.op.get_if<Aligned>();
      if (alignment != nullptr) inputs[i] = alignment->aligned(inputs[i], std::ssize(full));
      shapes[i] = inputs[i].shape();
      inputs[i] = broadcast_to(inputs[i], full);
    }
    const Gradients gradients = node.op.body().call_gradient(
        Access::backward(inputs, outputs_of(graph_, index), douts, wanted, purpose_ == Purpose::forward_mode));
    if (gradients.empty()) return false;

    const std::vector<std::optional<bool>> sides = sides_of(node.op);
    for (size_t i = 0; i < wanted.size(); ++i) {
      Value part = i < gradients.size() ? gradients[i] : Value();
      // Only an op with a subgraph can know that no path leads to an input.
      if (!wanted[i] || (!part.defined() && has_subgraph(node.op))) continue;
      const Shape& shape = data_.type(node.inputs[i]).shape;
      if (is_guarded && node.op.get_if<BroadcastTo>() != nullptr) part = douts[0];
      part = checked(node, i, part, inputs[i].type());
      if (is_guarded)
        part =
            reshaped(sum_to(keeps_zeros(part, douts[0]) ? part : selections_.kept(selection, part), shapes[i]), shape);
      const bool is_needed = depends_.get({node.inputs[i].node}) && keeps_places(data_.nodes[node.inputs[i].node]);
      accumulate(node.inputs[i], part,
                 is_needed ? passed_on(node, selection, i < sides.size() ? sides[i] : std::nullopt,
                                       is_guarded ? shapes[i] : shape, shape)
                           : Selection::all);
    }
    return true;
  }

  /// The selection of an input's gradient. The input broadcasts to the output as if it had the shape `aligned`.
  Selection passed_on(const Node& node, Selection selection, std::optional<bool> side, const Shape& aligned,
                      const Shape& shape) {
    const Shape& full = node.outputs[0].shape;
    if (node.op.signature().traits.reshapes) return selections_.reshaped(selection, full, shape);
    const Value condition = Access::value(graph_, node.inputs[0]);
    if (side && node.op.get_if<Cond>() != nullptr)
      return selections_.within(Selection::all, reshaped(condition, {}), *side);
    if (side) selection = selections_.within(selection, condition, *side);
    return selections_.reshaped(selections_.unbroadcast(selection, full, aligned), aligned, shape);
  }

  Value checked(const Node& node, size_t input, const Value& gradient, const TensorType& type) const {
    const std::string& name = node.op.signature().input(input).name;
    if (!gradient.defined()) {
      fail_at(data_.ambient, message("{} has no rule for its input \"{}\"", node.op.name(), name));
    }
    if (!types_may_equal(gradient.type(), type)) {
      fail_at(data_.ambient, message("the rule of {} gives {} for its input \"{}\", which is {}", node.op.name(),
                                     gradient.type(), name, type));
    }
    return reshaped(gradient, type.shape);
  }

  void sweep_decomposition(const Node& node, const Values& douts, int depth, Selection selection) {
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
    sweep(results, seeds, first_added, depth + 1, selection);
  }

  Graph graph_;
  GraphData& data_;
  int32_t first_;  // No earlier node depends on a source.
  Purpose purpose_;
  ValueMap<bool> is_source_;
  ValueMap<bool> depends_;  // By node, whether it depends on a source.
  ValueMap<ValueId> gradients_;
  Selections selections_;
  ValueMap<Selection> selected_;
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
