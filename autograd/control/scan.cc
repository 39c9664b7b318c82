// The user's body adds its nodes to the user's graph, so that it can use any Value. Those that depend on its arguments
// are then copied into the loop. The others stay outside, and run once.
#include "weft/autograd/control/scan.h"

#include <algorithm>
#include <map>

#include "weft/autograd/control/scan_op.h"
#include "weft/ops/checks.h"
#include "weft/ops/create/random_bits.h"
#include "weft/ops/ops.h"

namespace weft {
namespace detail {
namespace {

/// While it lives, random ops draw from a state that depends on the step.
class FreshDraws final : public NodeInterceptor {
 public:
  explicit FreshDraws(const Value& step)
      : step_(step), data_(Access::data(step)), outer_(std::exchange(data_.interceptor, this)) {}
  FreshDraws(const FreshDraws&) = delete;
  FreshDraws& operator=(const FreshDraws&) = delete;
  ~FreshDraws() override { data_.interceptor = outer_; }

  Values intercept(Node node) override {
    const Graph graph = step_.graph();
    if (node.op.get_if<RandomDraw>() != nullptr && data_.nodes[node.inputs[0].node].op.get_if<ReadOp>() != nullptr) {
      // The derived state is itself a draw, which an enclosing loop makes depend on its own step.
      data_.interceptor = outer_;
      node.inputs[0] = Access::id(derived_state(Access::value(graph, node.inputs[0])) + step_);
      data_.interceptor = this;
    }
    return outer_ != nullptr ? outer_->intercept(std::move(node)) : append_node(graph, std::move(node));
  }

 private:
  Value step_;
  GraphData& data_;
  NodeInterceptor* outer_;
};

/// Moves a stretch of graph into a loop's body.
class Extraction {
 public:
  /// The stretch starts with the next node that is added.
  Extraction(const Graph& graph, ScanBuilder& builder, Location where)
      : graph_(graph), data_(Access::data(graph)), builder_(builder), where_(where), first_(node_count()) {}

  /// A value of the outer graph that stands for an input of the body.
  Value argument(const Value& inner) {
    Value outer = graph_.input("an argument of a scan's body", inner.dtype(), inner.shape(), where_);
    inner_[key_of(Access::id(outer))] = inner;
    return outer;
  }

  /// Copies the nodes between the arguments and `results` into the body, and returns what those are there.
  Values extract(const Values& results) {
    const std::vector<ValueId> roots = ids_in(graph_, results, "scan");
    const std::vector<bool> varies = varying_nodes(), needed = reachable(data_, roots, Follow::data_inputs);
    for (const Effect& effect : data_.effects) {
      require(!varies[effect.trigger.node] && !varies[effect.value.node],
              "scan: its body may not update \"{}\"; carry that in the state{}", effect.target.name(), at_line(where_));
    }
    for (int32_t n = first_; n < std::ssize(needed); ++n) {
      if (needed[n] && !inner_.contains({n, 0}) && (varies[n] || is_filling(n))) copy(n);
    }
    Values copies;
    for (const ValueId root : roots) copies.push_back(inner(root));
    return copies;
  }

 private:
  static std::pair<int32_t, int32_t> key_of(ValueId id) { return {id.node, id.output}; }
  int32_t node_count() const { return static_cast<int32_t>(data_.nodes.size()); }

  std::vector<bool> varying_nodes() const {
    std::vector<bool> varies(node_count());
    for (int32_t n = first_; n < node_count(); ++n) {
      varies[n] = inner_.contains({n, 0}) || std::ranges::any_of(data_.nodes[n].inputs, [&](ValueId id) {
                    return id.present() && varies[id.node];
                  });
    }
    return varies;
  }

  /// The body's own constants go into it, where they are folded and take no memory to broadcast.
  bool is_filling(int32_t index) const {
    const Node& node = data_.nodes[index];
    return node.op.get_if<ConstantOp>() != nullptr ||
           (node.op.get_if<BroadcastTo>() != nullptr && inner_.contains(key_of(node.inputs[0])));
  }

  void copy(int32_t index) {
    const Node& node = data_.nodes[index];
    const InheritScope scope(builder_.body(), node.origin);
    Values inputs(node.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const ValueId id = node.inputs[i];
      if (!id.present()) continue;
      const bool shape_only = node.op.signature().input(i).role == InputRole::shape;
      inputs[i] = shape_only ? zeros(builder_.body(), data_.type(id).shape, data_.type(id).dtype) : inner(id);
    }
    const Values outputs = add_resolved(builder_.body(), node.op, inputs);
    for (int32_t k = 0; k < std::ssize(outputs); ++k) inner_[{index, k}] = outputs[k];
  }

  Value inner(ValueId id) {
    Value& found = inner_[key_of(id)];
    if (!found.defined()) found = builder_.capture(Access::value(graph_, id));
    return found;
  }

  Graph graph_;
  const GraphData& data_;
  ScanBuilder& builder_;
  Location where_;
  int32_t first_;
  std::map<std::pair<int32_t, int32_t>, Value> inner_;
};

/// Within a quarter of the square root, by one step of Heron's method from the best power of 4.
Dim rough_root(const Dim& n) {
  Dim root = 1 + n / 2;
  for (int64_t guess = 4; guess <= 1 << 16; guess *= 4) root = min(root, (guess + n / guess) / 2);
  return root;
}

/// Like `apply_scan`, as a loop over blocks of steps and a loop over the steps that are left. The gradient then keeps
/// the carried values of each block's first step, and of the steps of one block.
Values apply_in_blocks(Scan scan, Values inputs, const Origin& origin) {
  // A length that turns out negative is all left over, so that the error shows it.
  const Dim steps = max(scan.length, 0), block = rough_root(steps), blocks = steps / block;
  const Dim left = scan.length - blocks * block;
  const Shape sections = scan.reverse ? Shape{left, blocks * block} : Shape{blocks * block, left};
  const size_t of_blocks = scan.reverse ? 1 : 0;

  ScanBuilder builder(inputs[0].graph());
  Values arguments;
  for (int64_t i = 0; i < std::ssize(inputs); ++i) {
    if (scan.is_sliced(i)) {
      const InheritScope scope(inputs[i].graph(), origin);
      const Values parts = split(inputs[i], sections);
      const Shape shape = joined({blocks, block}, sub_shape(inputs[i].shape(), 1, inputs[i].rank()));
      arguments.push_back(builder.slice(reshape(parts[of_blocks], shape)));
      inputs[i] = parts[1 - of_blocks];
    } else {
      arguments.push_back(i < scan.carried ? builder.carry(inputs[i]) : builder.capture(inputs[i]));
    }
  }
  scan.length = block;
  const Values most = apply_scan(builder.op(apply_scan(scan, arguments), blocks, scan.reverse), builder.inputs());

  scan.length = left;
  std::copy_n(most.begin(), scan.carried, inputs.begin());
  Values outputs = apply_scan(scan, inputs);
  for (size_t k = scan.carried; k < outputs.size(); ++k) {
    const Value flat = flatten(most[k], 0, 1);
    outputs[k] = concat(scan.reverse ? Values{outputs[k], flat} : Values{flat, outputs[k]});
  }
  return outputs;
}

Dim length_of(const Values& inputs, const ScanOptions& options, Location where) {
  for (const Value& input : inputs) {
    require(input.rank() > 0, "scan: an input needs an axis of steps, but is {}{}", input.type(), at_line(where));
  }
  require(options.length || !inputs.empty(), "scan: without inputs it needs a length{}", at_line(where));
  return options.length ? *options.length : inputs[0].dim(0);
}

Values followed_by(Values front, const Values& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

/// Calls the user's body, and makes the op. Its last carried value counts the steps.
Scan traced(const Values& initial, const Values& inputs, const ScanBody& body, const Dim& length, bool reverse,
            ScanBuilder& builder, Location where) {
  const Graph graph = (initial.empty() ? inputs : initial)[0].graph();
  const Value start = size_value(graph, reverse ? length - 1 : 0, i64, where);
  Extraction extraction(graph, builder, where);
  Values state, slices;
  for (const Value& value : initial) state.push_back(extraction.argument(builder.carry(value)));
  for (const Value& value : inputs) slices.push_back(extraction.argument(builder.slice(value)));
  const Value counter = builder.carry(start), step = extraction.argument(counter);

  ScanResult next;
  {
    const FreshDraws draws(step);
    next = body(state, slices);
  }
  const CallerScope caller(graph, where);
  require(next.state.size() == state.size(), "scan: the state has {} values, but the body returns {}{}", state.size(),
          next.state.size(), at_line(where));
  next.state.push_back(step + (reverse ? -1 : 1));
  return builder.op(extraction.extract(followed_by(next.state, next.outputs)), length, reverse, counter);
}

}  // namespace
}  // namespace detail

ScanResult scan(const ValueList& initial, const ValueList& inputs, const ScanBody& body, const ScanOptions& options,
                Location where) {
  const Values given = detail::followed_by(initial, inputs);
  require(!given.empty() && body != nullptr, "scan: it needs a state or an input, and a body{}",
          detail::at_line(where));
  const Graph graph = given[0].graph();
  detail::ids_in(graph, given, "scan");
  const Dim length = detail::length_of(inputs, options, where);

  detail::ScanBuilder builder(graph);
  const detail::Scan op = detail::traced(initial, inputs, body, length, options.reverse, builder, where);
  const CallerScope caller(graph, where);
  Values outputs = apply_scan(op, builder.inputs());
  // The plain loop has checked the inputs, so errors speak of what the user wrote.
  const detail::Origin origin = detail::Access::data(graph).nodes[detail::Access::id(outputs[0]).node].origin;
  if (options.recompute) outputs = detail::apply_in_blocks(op, builder.inputs(), origin);
  const auto counter = outputs.begin() + std::ssize(initial);
  return {{outputs.begin(), counter}, {counter + 1, outputs.end()}};
}

}  // namespace weft
