#include "weft/autograd/vmap/batching.h"

#include <algorithm>

#include "weft/autograd/control/scan_op.h"
#include "weft/autograd/vmap/mapped_op.h"
#include "weft/core/plan/liveness.h"
#include "weft/ops/checks.h"
#include "weft/ops/expand.h"
#include "weft/ops/ops.h"

namespace weft::detail {
namespace {

Values batched_at(int depth, const Graph& graph, const Function& function, const Values& arguments, const Dim& size,
                  Unruled unruled);

Values by_broadcasting(const Batch& b) {
  const Shape& shape = b.results[0].shape;
  Values operands;
  for (size_t i = 0; i < b.inputs.size(); ++i) {
    // An op may insist that its inputs have one shape.
    const bool is_whole = b.types[i] != nullptr && may_equal(b.types[i]->shape, shape);
    operands.push_back(is_whole ? b.mapped(i) : b.padded(i, std::ssize(shape)));
  }
  return b.applied(operands);
}

/// One node that has a mapped input.
class MappedNode {
 public:
  MappedNode(const GraphData& source, const Node& node, const Values& inputs, const Dim& size, int depth)
      : node_(node), depth_(depth), batch_{node.op,      size,
                                           inputs,       source.types(node.inputs),
                                           node.outputs, [this] { return decomposed(); }} {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i].defined()) continue;
      present_.push_back(inputs[i]);
      present_types_.push_back(*batch_.types[i]);
    }
  }

  Values results(Unruled unruled) const {
    const OpTraits& traits = node_.op.signature().traits;
    if (Values ruled = node_.op.body().call_batch(batch_); !ruled.empty()) return ruled;
    if (traits.reshapes) return {batch_.result(batch_.inputs.back())};
    if (traits.elementwise) return by_broadcasting(batch_);
    if (unruled == Unruled::wrapped && node_.op.body().has_gradient()) {
      return apply_all(Mapped{std::make_shared<const Function>(alone()), batch_.size}, present_);
    }
    const Values parts = decomposed();
    return parts.empty() ? looped() : parts;
  }

 private:
  Graph graph() const { return present_[0].graph(); }

  /// What `build` makes of one member's inputs, as a function of those that are present.
  Function for_one_member(const std::function<Values(const Graph&, const Values&)>& build) const {
    return Function::of(present_types_, [&](const Values& arguments) {
      const InheritScope scope(arguments[0].graph(), node_.origin);
      Values inputs = batch_.inputs;
      auto argument = arguments.begin();
      for (Value& input : inputs) input = input.defined() ? *argument++ : Value();
      return build(arguments[0].graph(), inputs);
    });
  }

  Function alone() const {
    return for_one_member(
        [&](const Graph& inner, const Values& inputs) { return add_resolved(inner, node_.op, inputs); });
  }

  Values decomposed() const {
    const Function parts = for_one_member([&](const Graph& inner, const Values& inputs) {
      Values results = expand(inner, node_.op, with_constants_stopped(node_.op, inputs), node_.outputs);
      if (!results.empty()) check_stand_ins(node_, results);
      return results;
    });
    if (parts.outputs.empty()) return {};
    if (depth_ == max_decomposition_depth) fail_at(node_.origin, "its decomposition never ends");
    return batched_at(depth_ + 1, graph(), parts, present_, batch_.size, Unruled::wrapped);
  }

  Values looped() const {
    ScanBuilder builder(graph());
    Values arguments;
    for (size_t i = 0; i < present_.size(); ++i) {
      const bool is_mapped = present_[i].rank() > present_types_[i].rank();
      arguments.push_back(is_mapped ? builder.slice(present_[i]) : builder.capture(present_[i]));
    }
    Scan scan = builder.op(alone().inlined(builder.body(), arguments), batch_.size, false);
    scan.maps = node_.op.name();
    return apply_scan(scan, builder.inputs());
  }

  const Node& node_;
  int depth_;  // Of decompositions.
  Batch batch_;
  Values present_;
  std::vector<TensorType> present_types_;
};

Values batched_at(int depth, const Graph& graph, const Function& function, const Values& arguments, const Dim& size,
                  Unruled unruled) {
  const GraphData& source = Access::data(function.graph);
  ValueMap<ValueId> copies;
  for (size_t i = 0; i < arguments.size(); ++i) copies[function.inputs[i]] = Access::id(arguments[i]);
  for (const int32_t n : needed_nodes(source, function.outputs, Follow::data_inputs)) {
    if (copies.get({n}).present()) continue;
    const Node& node = source.nodes[n];
    Origin origin = node.origin;
    origin.mapped = true;
    const InheritScope scope(graph, origin);
    Values inputs(node.inputs.size());
    bool is_mapped = false;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!node.inputs[i].present()) continue;
      const TensorType& type = source.type(node.inputs[i]);
      const bool shape_only = node.op.signature().input(i).role == InputRole::shape;
      inputs[i] = shape_only ? zeros(graph, type.shape, type.dtype) : Access::value(graph, copies.get(node.inputs[i]));
      is_mapped = is_mapped || inputs[i].rank() > type.rank();
    }
    Values results = is_mapped ? MappedNode(source, node, inputs, size, depth).results(unruled)
                               : add_resolved(graph, node.op, inputs);
    add_xshape(results, node.outputs);
    for (int32_t k = 0; k < std::ssize(results); ++k) copies[{n, k}] = Access::id(results[k]);
  }
  Values results;
  for (const ValueId output : function.outputs) results.push_back(Access::value(graph, copies.get(output)));
  return results;
}

constexpr int64_t chunk_elements = 1 << 18;

/// The most elements that a value of the function has.
Dim widest_value(const Function& function) {
  constexpr size_t most_expressions = 16;
  const GraphData& data = Access::data(function.graph);
  const Liveness live(data, function.outputs);
  Dim widest = 1;
  Shape named;
  for (int32_t n = 0; n < data.size(); ++n) {
    for (int32_t k = 0; k < std::ssize(data.nodes[n].outputs) && !is_source(data.nodes[n]); ++k) {
      if (!live.is_read({n, k}) || is_partial_stack(Access::value(function.graph, {n, k}))) continue;
      const Dim count = data.type({n, k}).count();
      if (count.is_constant()) {
        widest = max(widest, count);
      } else if (named.size() < most_expressions && std::ranges::count(named, count) == 0) {
        named.push_back(count);
      }
    }
  }
  for (const Dim& count : named) widest = max(widest, count);
  return widest;
}

Dim quotient_up(const Dim& a, const Dim& b) { return (a + b - 1) / b; }

}  // namespace

Values batched(const Graph& graph, const Function& function, const Values& arguments, const Dim& size) {
  return batched_at(0, graph, function, arguments, size, Unruled::wrapped);
}

Values batched_whole(const Graph& graph, const Function& function, const Values& arguments, const Dim& size,
                     Unruled unruled) {
  Values results = batched_at(0, graph, function, arguments, size, unruled);
  const std::vector<TensorType> types = function.types(function.outputs);
  for (size_t k = 0; k < results.size(); ++k) results[k] = with_members(results[k], types[k].rank(), size);
  return results;
}

Values map_closure(const Closure& closure, const Values& arguments, const Dim& size) {
  const Graph graph = arguments.at(0).graph();
  const NodeScope unseen(graph, {}, [&](Node& node) { return append_node(graph, std::move(node)); });
  return batched_whole(graph, closure.function, closure.operands(arguments), size);
}

Values for_each_direction(const Graph& graph, const Dim& count, const std::function<Values(const Value&)>& pass,
                          const Tracing& how) {
  if (count == 1) {
    Values results = pass(zeros(graph, {}, i64));
    for (Value& result : results) result = unsqueeze(result, {0});
    return results;
  }
  const Closure closure = trace(
      graph, {{i64, {}}}, [&](const Values& direction) { return pass(direction[0]); }, how);
  const Dim chunks = max(quotient_up(count, max(chunk_elements / widest_value(closure.function), 1)), min(count, 1));
  if (chunks == 1) return map_closure(closure, {arange(graph, count)}, count);

  // The last chunk is filled up with the last direction.
  const Dim width = quotient_up(count, max(chunks, 1));
  ScanBuilder builder(graph);
  Values arguments{builder.slice(reshape(minimum(arange(graph, chunks * width), count - 1), {chunks, width}))};
  for (const Value& value : closure.captured) arguments.push_back(builder.capture(value));
  Values stacks = apply_scan(
      builder.op(batched_whole(builder.body(), closure.function, arguments, width), chunks, false), builder.inputs());
  for (Value& stack : stacks) {
    const Shape shape = joined({count}, sub_shape(stack.shape(), 2, stack.rank()));
    stack = reshaped(slice(flatten(stack, 0, 1), 0, count), shape);
  }
  return stacks;
}

Donor::Donor(const Value& chosen)
    : chosen_(chosen), donor_(reshape(detached_max(where(chosen, arange(chosen.graph(), chosen.dim(0)), 0), {}), {})) {}

Value Donor::operator()(const Value& mapped) const {
  return by_member(chosen_, mapped, gather(stop_gradient(mapped), donor_));
}

Value by_member(const Value& condition, const Value& x, const Value& y) {
  return reshaped(where(reshaped(condition, joined(condition.shape(), Shape(x.rank() - 1, 1))), x, y), x.shape());
}

}  // namespace weft::detail
