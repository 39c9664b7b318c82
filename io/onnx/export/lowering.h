// Export rewrites a graph until it holds only ONNX's ops. An op with no rule here goes through its decomposition.
#pragma once

#include "weft/core/graph/function.h"
#include "weft/io/onnx/proto.h"
#include "weft/ops/builtin.h"

namespace weft::detail::onnx {

inline constexpr int64_t written_opset = 18;

/// One of ONNX's ops, as a node of a graph that is never run.
struct Foreign {
  static constexpr auto signature = "onnx(inputs...) -> outputs...";
  std::string op;
  Attributes attributes;
  std::vector<TensorType> results;
  /// Its subgraphs, lowered already, by the name of their attribute.
  std::map<std::string, Function> bodies{};
  int64_t kept = 0;       ///< With bodies: the first outputs, which stay even if nothing reads them.
  int64_t arguments = 0;  ///< With bodies: the first inputs, which its node has. They see the rest by name.
  /// Lowered already. It becomes the attribute "rule".
  std::shared_ptr<const Function> rule{};

  std::vector<TensorType> infer(const InputTypes& /*inputs*/) const { return results; }
};

/// Sizes as a 1-D int64 value. The writer computes named ones from the shapes of the model's inputs.
struct SizeList {
  static constexpr auto signature = "size_list() -> y";
  Shape sizes;

  TensorType infer() const { return {i64, {sizes.size()}}; }
};

Value emit(const std::string& op, const Values& inputs, const TensorType& result, Attributes attributes = {});

/// The node that a rule replaces, with its inputs lowered already.
struct Site {
  Graph graph;
  const Node& node;
  Values inputs;

  V operator[](size_t position) const { return inputs[position]; }
  const TensorType& result() const { return node.outputs[0]; }
  /// An op of ONNX whose result has the type of this node's.
  Value emit(const std::string& op, const Values& operands, Attributes attributes = {}) const {
    return onnx::emit(op, operands, result(), std::move(attributes));
  }
  Value list(const Shape& sizes) const { return apply_all(graph, SizeList{sizes}, {})[0]; }
  /// What `build` makes of the inputs in a graph of its own, where `scan` sees its body before that is lowered.
  Value composed(const std::function<Value(const Values&)>& build) const;
};

using S = const Site&;

/// Rules may use Weft's ops, which are lowered in turn. One that returns nothing leaves its node to the decomposition.
class Rules {
 public:
  void add(const std::string& op, std::function<Value(S)> rule);
  /// For a rule that is given int32 in place of bools and narrower integers, which runtimes have few kernels for.
  void add_widening(const std::string& op, std::function<Value(S)> rule);
  void add_many(const std::string& op, std::function<Values(S)> rule) { table_[op] = std::move(rule); }

  Values apply(S site) const;

 private:
  std::map<std::string, std::function<Values(S)>> table_;
};

void add_elementwise(Rules& rules);
void add_shapes(Rules& rules);
void add_layers(Rules& rules);
void add_linalg(Rules& rules);
void add_loops(Rules& rules);

/// The function in a new graph. Nodes that ONNX cannot express stay as they are.
Function lowered(const Function& function);

}  // namespace weft::detail::onnx
