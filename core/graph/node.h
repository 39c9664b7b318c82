// The inside of a graph, for passes and transforms.
#pragma once

#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "weft/core/graph/op/op.h"
#include "weft/core/graph/scope.h"
#include "weft/core/graph/value_map.h"
#include "weft/core/tensor/sizes.h"

namespace weft::detail {

/// The types of a node's outputs. Neighbours share the list where they can, which keeps a long graph in the cache.
class OutputTypes {
 public:
  OutputTypes() = default;
  OutputTypes(std::vector<TensorType> types)
      : list_(std::make_shared<const std::vector<TensorType>>(std::move(types))) {}

  operator const std::vector<TensorType>&() const { return *list_; }
  const TensorType& operator[](size_t output) const { return (*list_)[output]; }
  size_t size() const { return list_->size(); }
  auto begin() const { return list_->begin(); }
  auto end() const { return list_->end(); }

 private:
  std::shared_ptr<const std::vector<TensorType>> list_;
};

struct Node {
  Op op;
  std::vector<ValueId> inputs;
  OutputTypes outputs;
  Origin origin;

  /// What became of a node that a traced body added.
  enum class Extraction : uint8_t {
    none,
    copied,  ///< The body has a copy of its own, which no gradient by this node reaches.
    bound,   ///< It depends on the body's arguments, and has no value outside.
  };
  Extraction extraction = Extraction::none;
};

/// The nodes without inputs that values enter a graph through.
struct InputOp {
  static constexpr auto signature = "input() -> y";
  std::string name;
  DType dtype;
  Shape shape;

  void fields(Fields& f) {
    f("name", name);
    f("dtype", dtype);
    f("shape", shape);
  }
  TensorType infer() const { return {dtype, shape}; }
};

struct ConstantOp {
  static constexpr auto signature = "constant() -> y";
  static constexpr OpTraits traits{.exact = true};
  Tensor value;

  void fields(Fields& f) { f("value", value); }
  TensorType infer() const { return value.type(); }
};

struct ReadOp {
  static constexpr auto signature = "read() -> y";
  Parameter parameter;

  TensorType infer() const { return parameter.type(); }
};

/// Whether the node is an input, a constant or a parameter's value, which no kernel computes.
bool is_source(const Node& node);

/// An update that needs no asking: every Program that computes `trigger` makes it.
/// Of several to one parameter, each builds on the one before if it has `after`, and otherwise replaces it.
struct Effect {
  ValueId trigger;
  Parameter target;
  ValueId value;
  /// Builds the value from what an earlier effect of the run has left. It may hold ids, but no Value: the graph owns
  /// it.
  std::function<Value(const Value& earlier)> after{};
};

struct GraphData {
  std::deque<Node> nodes;  ///< Every node follows its inputs, and never moves.
  std::unordered_map<const ParameterState*, ValueId> reads;
  std::vector<Effect> effects;
  ValueMap<bool> has_reader;
  Origin ambient;                  ///< What new nodes record. Its line and op, where set, override their own.
  std::vector<NodeScope*> scopes;  ///< The innermost is last.

  int32_t size() const { return static_cast<int32_t>(nodes.size()); }
  const TensorType& type(ValueId id) const { return nodes[id.node].outputs[id.output]; }
  InputTypes types(const std::vector<ValueId>& ids) const;
};

/// The way past the handles' private parts.
struct Access {
  static GraphData& data(const Graph& graph) {
    require(graph.data_ != nullptr, "Graph: it has been moved from");
    return *graph.data_;
  }
  static GraphData& data(const Value& value) {
    require(value.defined(), "a Value is used that was never given a value");
    return *value.graph_;
  }
  static Graph graph(const Value& value) {
    data(value);
    return Graph(value.graph_);
  }
  static ValueId id(const Value& value) { return value.id_; }
  static Value value(const Graph& graph, ValueId id) {
    Value value;
    if (id.present()) value.graph_ = graph.data_;
    value.id_ = id;
    return value;
  }
  static ParameterState& state(const Parameter& parameter) {
    require(parameter.defined(), "a Parameter is used that was never given a value");
    return *parameter.state_;
  }
  /// The tensor's elements, which are copied unless it is their only owner.
  static std::shared_ptr<std::byte> taken(Tensor tensor) {
    return tensor.usable().storage_.use_count() == 1 ? std::move(tensor.storage_) : tensor.clone().storage_;
  }
  static Tensor borrowed(const TensorType& type, std::span<const std::byte> bytes) {
    return Tensor::borrowed(type.dtype, bytes).reshaped(sizes_of(type.shape));
  }
  static Parameter thawed(Parameter parameter) {
    parameter.frozen_ = false;
    return parameter;
  }
  static Backward backward(Values inputs, Values outputs, Values douts, std::vector<bool> wanted, bool forward_mode) {
    Backward backward;
    backward.inputs_ = std::move(inputs);
    backward.outputs_ = std::move(outputs);
    backward.douts_ = std::move(douts);
    backward.wanted_ = std::move(wanted);
    backward.for_forward_mode_ = forward_mode;
    return backward;
  }
};

inline const Node& producer(const Value& value) { return Access::data(value).nodes[Access::id(value).node]; }

Values values_of(const Graph& graph, const std::vector<ValueId>& ids);
Values outputs_of(const Graph& graph, int32_t node);
/// The ids of values that must all belong to `graph`. `who` opens the error.
std::vector<ValueId> ids_in(const Graph& graph, const Values& values, std::string_view who);

/// The origin that a node of this op would get if it were added now.
Origin origin_for(const GraphData& graph, const Op& op, Location where);

/// Like `apply_all`, for an op whose attributes are resolved already.
Values add_resolved(const Graph& graph, const Op& op, const Values& inputs, Location where = {nullptr, 0});
/// Appends a node as it is, unseen by any scope. A graph reads each parameter once, so that the gradients of all its
/// uses meet.
Values append_node(const Graph& graph, Node node);

enum class Follow {
  all_inputs,
  data_inputs,            ///< All but those of which only the shape is read.
  differentiable_inputs,  ///< Those that a gradient may flow into.
};

/// The nodes that `roots` depend on, in order. It leaves out those before `first`, and costs only what it finds.
std::vector<int32_t> needed_nodes(const GraphData& graph, const std::vector<ValueId>& roots, Follow follow,
                                  int32_t first = 0);

/// For each node, whether `roots` depend on it.
std::vector<bool> reachable(const GraphData& graph, const std::vector<ValueId>& roots, Follow follow);

/// Throws unless the values that stand in for a node could have the types of its outputs.
void check_stand_ins(const Node& node, const Values& results);

void check_assignable(const Parameter& target, const TensorType& type, Location where);

}  // namespace weft::detail
