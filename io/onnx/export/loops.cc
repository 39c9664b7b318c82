// Ops that carry a state along an axis, and those that hold subgraphs.
#include <algorithm>

#include "weft/autograd/control/cond_op.h"
#include "weft/autograd/control/loop.h"
#include "weft/autograd/control/scan.h"
#include "weft/autograd/custom_gradient_op.h"
#include "weft/autograd/trace.h"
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

bool draws(const Op& op) {
  return op.get_if<RandomDraw>() != nullptr || std::ranges::any_of(op.fields(), [](const Field& field) {
           const auto* body = std::get_if<std::shared_ptr<const Function>*>(&field.target);
           return body != nullptr && std::ranges::any_of(Access::data((**body)->graph).nodes, draws, &Node::op);
         });
}

void require_repeatable(S s) {
  if (s.node.origin.backward && draws(s.node.op))
    fail_at(s.node.origin, "it must repeat the random numbers of its body, which ONNX cannot");
}

Values branched(S s) {
  require_repeatable(s);
  const auto& op = s.node.op.get<Cond>();
  const std::map<std::string, Function> branches{{"then_branch", lowered(*op.then)},
                                                 {"else_branch", lowered(*op.otherwise)}};
  return apply_all(Foreign{"If", {}, s.node.outputs, branches, 0, 1}, s.inputs, nowhere);
}

/// A Loop that carries the loop's values, and then the first `stacks` of its stacks. ONNX's own stacks would have
/// lengths that depend on data.
Values carrying(S s, const Loop& loop, int64_t stacks) {
  const Value always = ones(s.graph, {}, boolean);
  Values inputs{loop.steps >= 0 ? s[loop.steps] : size_value(s.graph, loop.length),
                loop.condition >= 0 ? s[loop.condition] : always};
  const int64_t first = std::ssize(inputs), count = loop.carried + stacks;
  const std::vector<TensorType> results(s.node.outputs.begin(), s.node.outputs.begin() + count);
  for (int64_t k = 0; k < count; ++k)
    inputs.push_back(k < loop.carried ? s[k] : zeros(s.graph, results[k].shape, results[k].dtype));
  inputs.insert(inputs.end(), s.inputs.begin() + loop.carried, s.inputs.end());

  const Function body = Function::of(types_of(inputs), [&](const Values& all) {
    Values arguments(all.begin() + first, all.begin() + first + loop.carried);
    arguments.insert(arguments.end(), all.begin() + first + count, all.end());
    const Value place = loop.reverse ? arguments[loop.steps] - 1 - all[0] : all[0];
    for (int64_t i = loop.carried; loop.is_sliced(i); ++i) arguments[i] = gather(arguments[i], place);
    Values next = Function{loop.body->graph, loop.body->inputs, loop.results()}.inlined(place.graph(), arguments);
    next.resize(count);
    for (int64_t k = loop.carried; k < count; ++k) next[k] = index_add(all[first + k], place, next[k]);
    return followed_by({loop.condition >= 0 ? next[loop.condition] : all[1]}, next);
  });
  return apply_all(Foreign{"Loop", {}, results, {{"body", lowered(body)}}, count, first + count}, inputs, nowhere);
}

/// The stacks come from a Loop of their own, which is left out unless a gradient reads them.
Values deciding(S s, const Loop& loop) {
  Values outputs = carrying(s, loop, 0);
  if (!loop.problem.empty()) {
    // An index out of range is the one way to make a runtime fail.
    const Value has_ended = gather(zeros(s.graph, {1}, i64), cast(outputs[loop.condition], i64)) == 0;
    for (Value& output : outputs) output = where(has_ended, output, output);
  }
  const Values all = carrying(s, loop, std::ssize(s.node.outputs) - loop.carried);
  return followed_by(outputs, {all.begin() + loop.carried, all.end()});
}

Values scanned(S s) {
  require_repeatable(s);
  const auto& loop = s.node.op.get<Loop>();
  if (loop.decides()) return deciding(s, loop);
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
  const Foreign op{"Scan",       {{"num_scan_inputs", sequences}}, s.node.outputs, {{"body", body}},
                   loop.carried, loop.carried + sequences};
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
  rules.add_many("while_loop", scanned);
  rules.add_many("cond", branched);
  rules.add_many("custom_gradient", with_rule);
}

}  // namespace weft::detail::onnx
