#include "weft/nn/train/mixed_precision.h"

#include "weft/core/graph/node.h"
#include "weft/ops/elementwise/unary.h"

namespace weft::nn {
namespace {

Values narrowed(const Graph& graph, detail::Node& node, bool enabled) {
  // A gradient has the precision of its forward op, wherever it is built.
  if (!node.op.signature().traits.product || node.origin.backward || node.outputs[0].dtype != f32) return {};
  // Passed on, it would reach a MixedPrecision outside.
  if (!enabled) return append_node(graph, std::move(node));
  const detail::InheritScope scope(graph, node.origin);
  Values inputs = values_of(graph, node.inputs);
  for (Value& input : inputs) {
    if (input.defined() && input.dtype() == f32) input = cast(input, bf16);
  }
  return {cast(detail::add_resolved(graph, node.op, inputs)[0], f32)};
}

}  // namespace

MixedPrecision::MixedPrecision(const Graph& graph, bool enabled)
    : Scope(std::make_unique<detail::NodeScope>(
          graph, nullptr, [graph, enabled](detail::Node& node) { return narrowed(graph, node, enabled); })) {}

}  // namespace weft::nn
