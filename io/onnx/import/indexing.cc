#include "weft/autograd/control/scan.h"
#include "weft/io/graph/stored_graph.h"
#include "weft/io/onnx/import/call.h"
#include "weft/ops/builtin.h"
#include "weft/ops/elementwise/binary_op.h"
#include "weft/ops/index/gather_op.h"

namespace weft::detail::onnx {
namespace {

/// x with its first `batch_axes + index.dim(-1)` axes as one, and the place on that axis of each tuple of `index`.
std::pair<Value, Value> flattened(V x, V index, int64_t batch_axes) {
  const int64_t depth = index.dim(-1).value();
  require(batch_axes >= 0 && batch_axes < index.rank() && depth <= x.rank() - batch_axes &&
              may_equal(sub_shape(x.shape(), 0, batch_axes), sub_shape(index.shape(), 0, batch_axes)),
          "the indices {} do not fit {}", index.type(), x.type());
  const Shape batch = sub_shape(x.shape(), 0, batch_axes);
  Value places = reshape(arange(x.graph(), product(batch)), joined(batch, Shape(index.rank() - 1 - batch_axes, 1)));
  for (int64_t k = 0; k < depth; ++k) {
    // Looking an index up wraps a negative one, and makes one that is out of range an error.
    const Dim size = x.dim(batch_axes + k);
    places = places * size + gather(arange(x.graph(), size), select(index, -1, k));
  }
  const int64_t end = batch_axes + depth;
  return {reshape(x, joined({product(sub_shape(x.shape(), 0, end))}, sub_shape(x.shape(), end, x.rank()))),
          broadcast_to(places, sub_shape(index.shape(), 0, index.rank() - 1))};
}

/// Whether each index is the last of those along the axis that name its place in a tensor of this shape. Weft scatters
/// only by adding, so the positions compete bit by bit from the top: one with a 0 loses to any with a 1.
Value is_last_write(const Shape& shape, V index, int64_t axis) {
  const Graph graph = index.graph();
  const Value positions = along(arange(graph, index.dim(axis)), axis, index.rank());
  const Value bits = pow(2, arange(graph, bit_length(max(index.dim(axis) - 1, 0))));
  const auto compete = [&](const Values& state, const Values& bit) {
    const Value has_one = state[0] && remainder(floor_divide(positions, bit[0]), 2) == 1;
    const Value rivals = add_along_axis(zeros(graph, shape, i32), index, cast(has_one, i32), axis);
    return ScanResult{{has_one || (state[0] && take_along_axis(rivals, index, axis) == 0)}};
  };
  return scan(ones(graph, index.shape(), boolean), bits, compete, {.reverse = true}, nowhere).state[0];
}

/// x with `values` stored at their indices. `add` adds a tensor of values into one that is like x.
Value overwritten(V x, V values, V is_last, const std::function<Value(V into, V values)>& add) {
  const Value none = zeros(x.graph(), x.shape(), is_inexact(x.dtype()) ? x.dtype() : i64);
  const Value stored = add(none, where(is_last, cast(values, none.dtype()), 0));
  return where(add(zeros(x.graph(), x.shape(), i32), ones(x.graph(), values.shape(), i32)) == 0, x,
               cast(stored, x.dtype()));
}

bool adds(C c) { return c.choice("reduction", {"none", "add"}) == "add"; }

Value scatter_elements(C c) {
  const int64_t axis = normalize_axis(c.integer("axis", 0), c[0].type());
  const auto add = [&](V into, V values) { return add_along_axis(into, c[1], values, axis); };
  require(c[1].rank() == c[0].rank(), "the indices {} do not fit {}", c[1].type(), c[0].type());
  return adds(c) ? add(c[0], c[2]) : overwritten(c[0], c[2], is_last_write(c[0].shape(), c[1], axis), add);
}

Value scatter_tuples(C c) {
  const std::pair<Value, Value> flat = flattened(c[0], c[1], 0);
  V rows = flat.first, places = flat.second;
  const auto add = [&](V into, V values) { return index_add(into, places, values); };
  if (adds(c)) return reshape(add(rows, c[2]), c[0].shape());
  const Value is_last =
      reshape(is_last_write({rows.dim(0)}, flatten(places), 0), joined(places.shape(), Shape(rows.rank() - 1, 1)));
  return reshape(overwritten(rows, c[2], is_last, add), c[0].shape());
}

Value gather_tuples(C c) {
  const auto [rows, places] = flattened(c[0], c[1], c.integer("batch_dims", 0));
  return gather(rows, places);
}

Value one_hot_values(C c) {
  const Shape depth = c.sizes(1);
  require(depth.size() == 1, "it takes one depth, not {}", depth);
  const Value ids = cast(c[0], i64), wrapped = c.opset() >= 11 ? where(ids < 0, ids + depth[0], ids) : ids;
  const Value is_hot = unsqueeze(wrapped, {-1}) == arange(c.graph(), depth[0]);
  return moved_axis(where(is_hot, select(c[2], 0, 1), select(c[2], 0, 0)), -1, c.integer("axis", -1));
}

Value reverse_sequence(C c) {
  V x = c[0];
  const int64_t time = normalize_axis(c.integer("time_axis", 0), x.type());
  const Value lengths = along(c[1], normalize_axis(c.integer("batch_axis", 1), x.type()), x.rank());
  const Value steps = along(arange(c.graph(), x.dim(time)), time, x.rank());
  return take_along_axis(x, broadcast_to(where(steps < lengths, lengths - 1 - steps, steps), x.shape()), time);
}

}  // namespace

void add_indexing(Converters& table) {
  table.add("Gather", [](C c) { return gather(c[0], c[1], c.integer("axis", 0)); });
  table.add("GatherElements", [](C c) { return take_along_axis(c[0], c[1], c.integer("axis", 0)); });
  table.add("GatherND", gather_tuples);
  table.add("Scatter", scatter_elements);
  table.add("ScatterElements", scatter_elements);
  table.add("ScatterND", scatter_tuples);
  table.add("OneHot", one_hot_values);
  table.add("ReverseSequence", reverse_sequence);
}

}  // namespace weft::detail::onnx
