#include "weft/autograd/control/scan.h"
#include "weft/io/graph/stored_graph.h"
#include "weft/io/onnx/import/call.h"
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

/// The product of all rows that go to each place. Sorted by place, each row takes in ever more of those before it.
Value products_at(V x, V places, V rows) {
  const auto [sorted, order] = sort(places);
  const Value positions = arange(x.graph(), places.dim(0));
  const auto widen = [&, &sorted = sorted](const Values& products, const Values& reach) {
    const Value earlier = relu(positions - reach[0]),
                joins = positions >= reach[0] && gather(sorted, earlier) == sorted;
    return ScanResult{{where(along(joins, 0, rows.rank()), products[0] * gather(products[0], earlier), products[0])}};
  };
  const Value reaches = pow(2, arange(x.graph(), bit_length(places.dim(0))));
  return x * index_copy(ones_like(x), sorted, scan(gather(rows, order), reaches, widen, {}, nowhere).state[0]);
}

/// Combines each of `rows` into x at its place along the first axis.
Value scattered(C c, V x, V places, V rows) {
  const std::string_view reduction = c.choice("reduction", {"none", "add", "max", "min", "mul", "mean"});
  const auto reversed = [](V y) { return is_float(y.dtype()) ? -y : y.dtype() == boolean ? !y : -y - 1; };
  if (reduction == "none") return index_copy(x, places, rows);
  if (reduction == "add") return index_add(x, places, rows);
  if (reduction == "max") return index_max(x, places, rows);
  if (reduction == "min") return reversed(index_max(reversed(x), places, reversed(rows)));
  if (reduction == "mul") return products_at(x, places, rows);
  require(is_float(x.dtype()), "a mean takes floats, not {}", x.type());
  return index_add(x, places, rows) / index_add(ones_like(x), places, ones_like(rows));
}

Value scatter_elements(C c) {
  const int64_t axis = normalize_axis(c.integer("axis", 0), c[0].type());
  const auto* reduction = c.find<std::string>("reduction");
  if (reduction != nullptr && *reduction == "add") return add_along_axis(c[0], c[1], c[2], axis);
  const Value places = take_along_axis(reshape(arange(c.graph(), c[0].type().count()), c[0].shape()), c[1], axis);
  return reshape(scattered(c, flatten(c[0]), flatten(places), flatten(reshaped(c[2], c[1].shape()))), c[0].shape());
}

Value scatter_tuples(C c) {
  const auto [x, places] = flattened(c[0], c[1], 0);
  const Value rows = reshaped(c[2], joined({places.type().count()}, sub_shape(x.shape(), 1, x.rank())));
  return reshape(scattered(c, x, flatten(places), rows), c[0].shape());
}

Value gather_tuples(C c) {
  const auto [rows, places] = flattened(c[0], c[1], c.integer("batch_dims", 0));
  return gather(rows, places);
}

Value one_hot_values(C c) {
  const Dim depth = one_size(c, 1);
  const Value ids = cast(c[0], i64), wrapped = c.opset() >= 11 ? where(ids < 0, ids + depth, ids) : ids;
  const Value is_hot = unsqueeze(wrapped, {-1}) == arange(c.graph(), depth);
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
  table.add_composed("ScatterElements", scatter_elements);
  table.add_composed("ScatterND", scatter_tuples);
  table.add("TopK", [](C c) {
    c.ignore("sorted");
    const auto [values, indices] =
        topk(c[0], c.has(1) ? one_size(c, 1) : c.get<int64_t>("k"), c.integer("axis", -1), c.flag("largest", true));
    return Values{values, indices};
  });
  table.add("OneHot", one_hot_values);
  table.add("ReverseSequence", reverse_sequence);
}

}  // namespace weft::detail::onnx
