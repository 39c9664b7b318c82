#include "weft/autograd/trace.h"

#include <algorithm>

#include "weft/ops/create/constants.h"
#include "weft/ops/create/random_bits.h"
#include "weft/ops/create/random_op.h"
#include "weft/ops/elementwise/binary.h"
#include "weft/ops/shape/broadcast_op.h"

namespace weft::detail {
namespace {

/// Moves the nodes that a body has added to a graph into a function.
class Extraction {
 public:
  /// The body's nodes start with the next that is added.
  Extraction(const Graph& graph, const Tracing& how)
      : graph_(graph),
        data_(Access::data(graph)),
        how_(how),
        first_(data_.size()),
        first_effect_(data_.effects.size()) {}

  Value argument(const TensorType& type) {
    const InputOp input{message("an argument of a {}'s body", how_.name), type.dtype, type.shape};
    Value outer = apply_all(graph_, input, {}, how_.where)[0];
    add_input(Access::id(outer), "argument");
    varies_[Access::id(outer)] = true;
    return outer;
  }

  Closure extract(const Values& results) && {
    const std::vector<ValueId> roots = ids_in(graph_, results, how_.name);
    for (int32_t n = first_; n < data_.size(); ++n) {
      for (const ValueId input : data_.nodes[n].inputs) varies_[{n}] |= varies_.get({input.node});
      if (varies_.get({n})) data_.nodes[n].extraction = Node::Extraction::bound;
    }
    for (const int32_t n : needed_nodes(data_, roots, Follow::data_inputs, first_)) {
      if (belongs_inside(n) && !inner_.get({n}).present()) copy(n);
    }
    for (size_t e = first_effect_; e < data_.effects.size(); ++e) {
      const Effect& effect = data_.effects[e];
      require(!belongs_inside(effect.trigger.node) && !varies_.get({effect.value.node}),
              "{}: its body may not update \"{}\"; return the new value instead{}", how_.name, effect.target.name(),
              at_line(how_.where));
    }
    for (const ValueId root : roots) closure_.function.outputs.push_back(Access::id(inner(root)));
    return std::move(closure_);
  }

 private:
  const Graph& body() const { return closure_.function.graph; }

  bool belongs_inside(int32_t index) const {
    const Node& node = data_.nodes[index];
    if (index < first_ || varies_.get({index})) return index >= first_;
    // The body's own constants go into it, where they are folded and take no memory to broadcast.
    if (is_source(node)) return node.op.get_if<ConstantOp>() != nullptr;
    return !how_.hoists || (node.op.get_if<BroadcastTo>() != nullptr && node.inputs[0].node >= first_ &&
                            data_.nodes[node.inputs[0].node].op.get_if<ConstantOp>() != nullptr);
  }

  void add_input(ValueId outer, const std::string& name) {
    inner_[outer] = Access::id(closure_.function.add_input(name, data_.type(outer)));
  }

  void copy(int32_t index) {
    Node& node = data_.nodes[index];
    const InheritScope scope(body(), node.origin);
    Values inputs(node.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const ValueId id = node.inputs[i];
      if (!id.present()) continue;
      const bool shape_only = node.op.signature().input(i).role == InputRole::shape;
      inputs[i] = shape_only ? zeros(body(), data_.type(id).shape, data_.type(id).dtype) : inner(id);
    }
    const Values outputs = add_resolved(body(), node.op, inputs);
    for (int32_t k = 0; k < std::ssize(outputs); ++k) inner_[{index, k}] = Access::id(outputs[k]);
    node.extraction = std::max(node.extraction, Node::Extraction::copied);
  }

  Value inner(ValueId id) {
    if (!inner_.get(id).present()) {
      const auto* read = data_.nodes[id.node].op.get_if<ReadOp>();
      add_input(id, read != nullptr ? read->parameter.name() : captured_name);
      closure_.captured.push_back(Access::value(graph_, id));
    }
    return Access::value(body(), inner_.get(id));
  }

  Graph graph_;
  GraphData& data_;
  const Tracing& how_;
  int32_t first_;
  size_t first_effect_;
  ValueMap<bool> varies_;  // By node, whether it depends on an argument.
  ValueMap<ValueId> inner_;
  Closure closure_;
};

}  // namespace

Values Closure::operands(Values arguments) const { return followed_by(std::move(arguments), captured); }

Values Closure::operator()(const Values& arguments) const {
  return function.inlined(arguments.at(0).graph(), operands(arguments));
}

void share_captures(Closure& a, Closure& b) {
  const auto captured_inputs = [](const Closure& closure) {
    ValueMap<ValueId> inputs;
    auto input = closure.function.inputs.end() - std::ssize(closure.captured);
    for (const Value& value : closure.captured) inputs[Access::id(value)] = *input++;
    return inputs;
  };
  Values all = a.captured;
  const ValueMap<ValueId> known = captured_inputs(a);
  for (const Value& value : b.captured) {
    if (!known.get(Access::id(value)).present()) all.push_back(value);
  }
  for (Closure* closure : {&a, &b}) {
    const ValueMap<ValueId> own = captured_inputs(*closure);
    Function& function = closure->function;
    function.inputs.resize(function.inputs.size() - closure->captured.size());
    for (const Value& value : all) {
      if (const ValueId input = own.get(Access::id(value)); input.present()) {
        function.inputs.push_back(input);
      } else {
        function.add_input(captured_name, value.type());
      }
    }
    closure->captured = all;
  }
}

Closure trace(const Graph& graph, const std::vector<TensorType>& types,
              const std::function<Values(const Values&)>& body, const Tracing& how) {
  Extraction extraction(graph, how);
  Values arguments;
  for (const TensorType& type : types) arguments.push_back(extraction.argument(type));
  const Values results = body(arguments);
  return std::move(extraction).extract(results);
}

std::vector<TensorType> types_of(const Values& values) {
  std::vector<TensorType> types;
  types.reserve(values.size());
  for (const Value& value : values) types.push_back(value.type());
  return types;
}

Values followed_by(Values front, const Values& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

FreshDraws::FreshDraws(const Value& index)
    : index_(index), scope_(index.graph(), {}, [this](Node& node) { return redirect(node); }) {}

Values FreshDraws::redirect(Node& node) {
  // A gradient repeats a draw as it was.
  if (is_deriving_ || node.origin.backward || node.op.get_if<RandomDraw>() == nullptr) return {};
  const Value state = Access::value(index_.graph(), node.inputs[0]);
  if (producer(state).op.get_if<ReadOp>() == nullptr) return {};
  // The derived state is itself a draw, which a scope outside makes depend on its own index.
  is_deriving_ = true;
  node.inputs[0] = Access::id(derived_state(state) + index_);
  is_deriving_ = false;
  return {};
}

}  // namespace weft::detail
