#include "weft/autograd/directions.h"

#include <algorithm>

#include "weft/autograd/control/scan_op.h"
#include "weft/autograd/vmap/batching.h"
#include "weft/core/plan/liveness.h"
#include "weft/ops/checks.h"
#include "weft/ops/ops.h"

namespace weft::detail {
namespace {

constexpr int64_t chunk_elements = 1 << 18;

/// The most elements that a value of the function has.
Dim widest_value(const Function& function) {
  constexpr size_t most_expressions = 16;
  const GraphData& data = Access::data(function.graph);
  const Liveness live(data, function.outputs);
  Dim widest = 1;
  Shape named;
  for (int32_t n = 0; n < data.size(); ++n) {
    for (int32_t k = 0; k < std::ssize(data.nodes[n].outputs) && !is_source(data.nodes[n]); ++k) {
      if (!live.is_read({n, k}) || is_partial_stack(Access::value(function.graph, {n, k}))) continue;
      const Dim count = data.type({n, k}).count();
      if (count.is_constant()) {
        widest = max(widest, count);
      } else if (named.size() < most_expressions && std::ranges::count(named, count) == 0) {
        named.push_back(count);
      }
    }
  }
  for (const Dim& count : named) widest = max(widest, count);
  return widest;
}

Dim quotient_up(const Dim& a, const Dim& b) { return (a + b - 1) / b; }

}  // namespace

Values for_each_direction(const Graph& graph, const Dim& count, const std::function<Values(const Value&)>& pass,
                          const Tracing& how) {
  if (count == 1) {
    Values results = pass(zeros(graph, {}, i64));
    for (Value& result : results) result = unsqueeze(result, {0});
    return results;
  }
  const Closure closure = trace(
      graph, {{i64, {}}}, [&](const Values& direction) { return pass(direction[0]); }, how);
  const Dim chunks = max(quotient_up(count, max(chunk_elements / widest_value(closure.function), 1)), min(count, 1));
  if (chunks == 1) return map_closure(closure, {arange(graph, count)}, count);

  // The last chunk is filled up with the last direction.
  const Dim width = quotient_up(count, max(chunks, 1));
  ScanBuilder builder(graph);
  Values arguments{builder.slice(reshape(minimum(arange(graph, chunks * width), count - 1), {chunks, width}))};
  for (const Value& value : closure.captured) arguments.push_back(builder.capture(value));
  Values stacks = apply_scan(
      builder.op(batched_whole(builder.body(), closure.function, arguments, width), chunks, false), builder.inputs());
  for (Value& stack : stacks) {
    const Shape shape = joined({count}, sub_shape(stack.shape(), 2, stack.rank()));
    stack = reshaped(slice(flatten(stack, 0, 1), 0, count), shape);
  }
  return stacks;
}

}  // namespace weft::detail
