#include "weft/io/onnx/import/call.h"
#include "weft/io/onnx/private_ops.h"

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

/// `add` adds values into a tensor at the node's indices. ONNX leaves open what a repeated index stores: here, the
/// mean.
Value scattered(C c, V x, const std::function<Value(V into, V values)>& add) {
  if (c.choice("reduction", {"none", "add"}) == "add") return add(x, c[2]);
  const DType wide = is_inexact(x.dtype()) ? x.dtype() : i64;
  const Value none = zeros(c.graph(), x.shape(), wide), updates = cast(c[2], wide);
  const Value total = add(none, updates), count = add(none, ones_like(updates)), divisor = where(count == 0, 1, count);
  return where(count == 0, x, cast(wide == i64 ? floor_divide(total, divisor) : total / divisor, x.dtype()));
}

Value scatter_elements(C c) {
  return scattered(c, c[0], [&](V into, V values) { return add_along_axis(into, c[1], values, c.integer("axis", 0)); });
}

Value scatter_tuples(C c) {
  const std::pair<Value, Value> flat = flattened(c[0], c[1], 0);
  return reshape(scattered(c, flat.first, [&](V into, V rows) { return index_add(into, flat.second, rows); }),
                 c[0].shape());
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
