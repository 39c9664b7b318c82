#pragma once

#include "weft/io/onnx/import/free_batch.h"
#include "weft/io/onnx/import/known_values.h"
#include "weft/io/onnx/onnx.h"
#include "weft/io/onnx/proto.h"
#include "weft/ops/create/rng.h"

namespace weft::detail::onnx {

/// Passes its input on, once the sizes are known to make `excess` zero.
struct SizeCheck {
  static constexpr auto signature = "size_check(x) -> y";
  static constexpr OpTraits traits{.exact = true};
  Dim excess;
  std::string problem;

  void fields(Fields& f);
  TensorType infer(const TensorType& x) const;
  Value decompose(const Value& x) const;
};

/// What all graphs of one model share while they are converted.
struct Import {
  const ModelProto& model;
  const OnnxOptions& options;
  Rng rng{0};
  std::map<const Initializer*, Parameter> parameters{};
  std::optional<FreeBatch> batch{};
  int64_t converted_nodes = 0;
  std::vector<SizeCheck> checks{};  ///< The outputs pass them too, as they may depend on the shape of a value alone.
};

/// Converts one ONNX graph: the model's own, a branch, the body of a loop or that of a function.
class GraphImport {
 public:
  GraphImport(Import& import, Graph graph);

  /// Converts the nodes of `body`, whose inputs are defined already, and returns its outputs.
  Values run(const GraphProto& body);
  /// The same for a subgraph, in a scope of its own. That of a gradient rule lies in the graph of its arguments.
  Values run_inner(const GraphProto& body, const Values& arguments);

  void define(const std::string& name, const Value& value);
  Value find(const std::string& name) const;
  const SizeCheck& remember(SizeCheck check) { return import_.checks.emplace_back(std::move(check)); }

  int64_t opset() const { return opset_; }
  const Graph& graph() const { return graph_; }
  const OnnxOptions& options() const { return import_.options; }
  const Rng& rng() const { return import_.rng; }
  std::optional<FreeBatch>& batch() { return import_.batch; }
  KnownValues& known() { return *known_; }

 private:
  explicit GraphImport(const GraphImport* outer);

  Value value_of(const Initializer& initializer);
  Attributes attributes_of(const NodeProto& node) const;
  Values convert(const NodeProto& node);
  Values call(const FunctionProto& function, const Attributes& attributes, const Values& arguments);

  Import& import_;
  Graph graph_;
  std::shared_ptr<KnownValues> known_;
  int64_t opset_;
  int depth_ = 0;
  const GraphImport* outer_ = nullptr;
  const FunctionProto* function_ = nullptr;
  const Attributes* function_attributes_ = nullptr;
  std::map<std::string, Value> values_;
};

}  // namespace weft::detail::onnx
