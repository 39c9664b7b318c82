#include "weft/autograd/vmap/mapped_op.h"

#include "weft/autograd/pullback.h"
#include "weft/autograd/vmap/batching.h"
#include "weft/core/graph/rewrite.h"

namespace weft::detail {
namespace {

/// The pullback, with one more input for each result if those are all outputs of one node. That may be a whole loop,
/// which need then not run again.
Function given_results(const Pullback& pullback) {
  const Function function = pullback.finished();
  Function copy;
  GraphCopier copier(function.graph, copy.graph);
  copy.inputs = ids_in(copy.graph, copier.copy(function.inputs), "vmap");
  const std::vector<ValueId> results = ids_in(function.graph, pullback.results, "vmap");
  Values given;
  for (const Value& result : pullback.results) given.push_back(copy.add_input("result", result.type()));
  if (results == ids_in(function.graph, outputs_of(function.graph, results[0].node), "vmap") &&
      !copier.has_copied(results[0].node)) {
    for (size_t k = 0; k < results.size(); ++k) copier.bind(results[k], given[k]);
  }
  copy.outputs = ids_in(copy.graph, copier.copy(function.outputs), "vmap");
  return copy;
}

}  // namespace

void Mapped::fields(Fields& f) {
  f.required("body", body);
  f.required("size", size);
}

std::vector<TensorType> Mapped::infer(const InputTypes& inputs) const {
  require(body != nullptr && body->inputs.size() == inputs.size() && !body->outputs.empty(),
          "its body does not fit {} inputs", inputs.size());
  const std::vector<TensorType> arguments = body->types(body->inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape members = inputs[i]->rank() > arguments[i].rank() ? Shape{size} : Shape{};
    require_type("an input", inputs[i], {arguments[i].dtype, joined(members, arguments[i].shape)});
  }
  std::vector<TensorType> outputs = body->types(body->outputs);
  for (TensorType& output : outputs) output.shape = joined({size}, output.shape);
  return outputs;
}

Values Mapped::decompose(const Values& inputs) const {
  return batched_whole(inputs[0].graph(), *body, inputs, size, Unruled::opened);
}

Gradients Mapped::gradient(const Backward& b) const {
  const Pullback pullback(*body, b, 0);
  Values operands = pullback.operands;
  for (size_t k = 0; k < body->outputs.size(); ++k) operands.push_back(b.output(k));
  Gradients gradients = pullback.spread(batched_whole(b.input().graph(), given_results(pullback), operands, size));
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (pullback.reached[i] && gradients[i].rank() > b.input(i).rank()) gradients[i] = sum(gradients[i], 0);
  }
  return gradients;
}

}  // namespace weft::detail
