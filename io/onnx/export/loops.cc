// Ops that carry a state along an axis, and those that hold subgraphs.
#include <algorithm>

#include "weft/autograd/control/loop.h"
#include "weft/autograd/control/scan.h"
#include "weft/autograd/custom_gradient_op.h"
#include "weft/io/graph/stored_graph.h"
#include "weft/io/onnx/export/lowering.h"
#include "weft/ops/create/random_op.h"
#include "weft/ops/reduce/cumulative_op.h"

namespace weft::detail::onnx {
namespace {

Value running_sum(S s) {
  if (s[0].rank() == 0) return s[0];
  const int64_t axis = normalize_axis(s.node.op.get<Cumsum>().axis, s[0].type());
  if (!s[1].defined()) return s.emit("CumSum", {s[0], full(s.graph, {}, axis, i64)});

  Axes swapped = axis_range(0, s[0].rank());
  std::swap(swapped[0], swapped[axis]);
  return s.composed([&](const Values& inputs) {
    const Value x = transpose(inputs[0], swapped);
    const Value is_first = reshape(arange(x.graph(), x.dim(0)) == 0, joined({x.dim(0)}, Shape(x.rank() - 1, 1)));
    const Value decay = where(is_first, 0, transpose(inputs[1], swapped));
    const Value none = zeros(x.graph(), sub_shape(x.shape(), 1, x.rank()), x.dtype());
    const ScanResult sums = scan(none, {x, decay}, [](const Values& before, const Values& now) {
      const Value y = now[1] * before[0] + now[0];
      return ScanResult{{y}, {y}};
    });
    return transpose(sums.outputs[0], swapped);
  });
}

bool draws(const Function& function) {
  return std::ranges::any_of(Access::data(function.graph).nodes, [](const Node& node) {
    const auto* loop = node.op.get_if<Loop>();
    return node.op.get_if<RandomDraw>() != nullptr || (loop != nullptr && draws(*loop->body));
  });
}

Values scanned(S s) {
  const auto& loop = s.node.op.get<Loop>();
  if (s.node.origin.backward && draws(*loop.body)) {
    fail_at(s.node.origin, "it must repeat the random numbers of the loop, which ONNX cannot");
  }
  if (loop.length == 0) return {};
  const auto in_order = [&](V stack) { return loop.reverse ? flip(stack, {0}) : stack; };
  Values inputs = s.inputs;
  for (int64_t i = loop.carried; loop.is_sliced(i); ++i) inputs[i] = in_order(inputs[i]);

  Function body = lowered({loop.body->graph, loop.body->inputs, loop.results()});
  // Scan takes its length from a sequence, so it needs one.
  if (loop.sliced == 0) {
    inputs.insert(inputs.begin() + loop.carried, arange(s.graph, loop.length));
    body.inputs.insert(body.inputs.begin() + loop.carried, Access::id(body.graph.input("step", i64, {}, nowhere)));
  }
  const int64_t sequences = std::max<int64_t>(loop.sliced, 1);
  const Foreign op{"Scan",         {{"num_scan_inputs", sequences}},
                   s.node.outputs, std::make_shared<const Function>(body),
                   loop.carried,   loop.carried + sequences};
  Values outputs = apply_all(op, inputs, nowhere);
  for (size_t k = loop.carried; k < outputs.size(); ++k) outputs[k] = in_order(outputs[k]);
  return outputs;
}

Values with_rule(S s) {
  Values inputs = s.inputs;
  for (V result : s.node.op.body().call_decompose(s.graph, s.inputs)) inputs.push_back(result);
  const auto& custom = s.node.op.get<CustomGradient>();
  Foreign op{"weft.CustomGradient",
             {{"arguments", custom.argument_count}, {"covered", custom.covered}, {"linear", int64_t{custom.linear}}},
             s.node.outputs};
  op.rule = std::make_shared<const Function>(lowered(*custom.backward));
  return apply_all(op, inputs, nowhere);
}

}  // namespace

void add_loops(Rules& rules) {
  rules.add_widening("cumsum", running_sum);
  rules.add_many("scan", scanned);
  rules.add_many("custom_gradient", with_rule);
}

}  // namespace weft::detail::onnx
