#include "weft/autograd/recompute.h"

#include "weft/autograd/pullback.h"
#include "weft/autograd/trace.h"
#include "weft/ops/shape/reshape_op.h"

namespace weft {
namespace {

struct Recompute {
  static constexpr auto signature = "recompute(inputs...) -> outputs...";
  std::shared_ptr<const detail::Function> block;

  void fields(Fields& f) { f("block", block); }
  std::vector<TensorType> infer(const InputTypes& /*inputs*/) const { return block->types(block->outputs); }
  Values decompose(const Values& inputs) const { return block->inlined(inputs[0].graph(), inputs); }
  Gradients gradient(const Backward& b) const {
    detail::Pullback pullback(*block, b, 0);
    // A plan would merge the second computation with the first, unless it starts from other nodes.
    const detail::Signature& reshaping = Op(detail::Reshape{}).signature();
    for (Value& operand : std::span(pullback.operands).first(block->inputs.size())) {
      if (detail::producer(operand).op.get_if<detail::ReadOp>() == nullptr)
        operand = apply_op({reshaping, detail::Fence{{operand.shape()}}}, {operand});
    }
    return pullback.spread(pullback.finished().inlined(b.input().graph(), pullback.operands));
  }
};

}  // namespace

Values recompute(const ValueList& inputs, const GraphFunction& block) {
  require(!inputs.empty(), "recompute: it needs an input{}", detail::at_line(inputs.where));
  const Graph graph = inputs[0].graph();
  detail::ids_in(graph, inputs, "recompute");
  const auto call = [&](const Values& arguments) { return block.call(arguments); };
  const detail::Closure body = detail::trace(graph, detail::types_of(inputs), call, {"recompute", inputs.where});
  require(!body.function.outputs.empty(), "recompute: the block has no results{}", detail::at_line(inputs.where));
  return apply_all(Recompute{std::make_shared<const detail::Function>(body.function)}, body.operands(inputs),
                   inputs.where);
}

}  // namespace weft
