#include "weft/nn/parallel/row_split.h"

#include <algorithm>

#include "weft/core/graph/op/attributes.h"
#include "weft/ops/builtin.h"
#include "weft/ops/expand.h"
#include "weft/ops/index/gather_op.h"
#include "weft/ops/reduce/cumulative_op.h"
#include "weft/ops/reduce/reduce_op.h"
#include "weft/ops/shape/broadcast_op.h"
#include "weft/ops/shape/concat_op.h"
#include "weft/ops/shape/slice_op.h"
#include "weft/ops/shape/transpose_op.h"

namespace weft::detail {
namespace {

/// The node's decomposition, as a function of the inputs that are present. It has no outputs if there is none.
Function decomposition(const GraphData& graph, const Node& node) {
  Function parts;
  Values inputs(node.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.inputs[i].present()) inputs[i] = parts.add_input("argument", graph.type(node.inputs[i]));
  }
  inputs = with_constants_stopped(node.op, inputs);
  const InheritScope scope(parts.graph, node.origin);
  parts.outputs = ids_in(parts.graph, expand(parts.graph, node.op, inputs, node.outputs), "DataParallel");
  return parts;
}

/// The axes of its first input that the op works along, if its attributes name some.
std::optional<Axes> worked_axes(const Op& op) {
  if (const auto* slicing = op.get_if<Slicing>()) return slicing->axes;
  if (const auto* flip = op.get_if<Flip>()) return flip->axes;
  if (const auto* concat = op.get_if<Concat>()) return Axes{concat->axis};
  if (const auto* cumsum = op.get_if<Cumsum>()) return Axes{cumsum->axis};
  if (const auto* indexing = op.get_if<Indexing>()) return Axes{indexing->axis};
  return std::nullopt;
}

}  // namespace

RowSplit::RowSplit(SizeBindings sizes, std::vector<std::string> row_names, int64_t ranks)
    : sizes_(std::move(sizes)),
      row_names_(std::move(row_names)),
      ranks_(ranks),
      rows_(evaluate(row_names_[0], sizes_)) {}

SizeBindings RowSplit::sizes_for(int64_t rows) const {
  SizeBindings sizes = sizes_;
  for (auto& [name, size] : sizes) {
    if (std::ranges::count(row_names_, name) > 0) size = rows;
  }
  return sizes;
}

/// What each row adds to a size that is a multiple of the rows, or 0 for a size that is the same for every share.
std::optional<int64_t> RowSplit::per_row(const Dim& dim) const {
  if (dim.is_constant()) return 0;
  const int64_t whole = evaluate(dim, sizes_), factor = whole / rows_, fewest = rows_ / ranks_, most = start(1);
  try {
    const int64_t low = evaluate(dim, sizes_for(fewest)), high = evaluate(dim, sizes_for(most));
    if (low == whole && high == whole) return 0;
    if (whole == factor * rows_ && low == factor * fewest && high == factor * most) return factor;
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // It has no value for a share: it divides by no rows, say.
  }
}

bool RowSplit::is_fixed(const Shape& shape) const {
  return std::ranges::all_of(shape, [&](const Dim& dim) { return per_row(dim) == 0; });
}

bool RowSplit::is_fixed(const Op& op) const {
  const auto fixed = Overloaded{[&](Dim* dim) { return per_row(*dim) == 0; },
                                [&](Shape* shape) { return is_fixed(*shape); }, [](auto) { return true; }};
  return std::ranges::all_of(op.fields(), [&](const Field& field) { return std::visit(fixed, field.target); });
}

std::optional<int64_t> RowSplit::axis_of(const TensorType& type) const {
  std::optional<int64_t> found;
  for (int64_t axis = 0; axis < type.rank(); ++axis) {
    const std::optional<int64_t> factor = per_row(type.shape[axis]);
    if (factor == 0) continue;
    if (!factor || found) return std::nullopt;
    found = axis;
  }
  return found;
}

bool RowSplit::is_rowwise(const Function& function) const {
  const GraphData& graph = Access::data(function.graph);
  const auto has_fixed_type = [&](ValueId id) { return !id.present() || is_fixed(graph.type(id).shape); };
  return std::ranges::all_of(graph.nodes, [&](const Node& node) {
    const bool ignores_rows =
        std::ranges::all_of(node.inputs, has_fixed_type) && is_fixed(node.op) && !has_subgraph(node.op);
    return is_source(node) || ignores_rows || is_rowwise(graph, node);
  });
}

bool RowSplit::is_rowwise(const GraphData& graph, const Node& node) const {
  const Op& op = node.op;
  const InputTypes inputs = graph.types(node.inputs);
  const auto is_split = [&](const TensorType& type) { return axis_of(type).has_value(); };
  const auto can_be_given = [&](const TensorType* type) {
    return type == nullptr || is_split(*type) || is_fixed(type->shape);
  };
  if (!std::ranges::all_of(inputs, can_be_given)) return false;
  if (has_subgraph(op)) {
    // A loop may also give values without rows, such as its counter. Its body shows that they come from none.
    return is_fixed(op) &&
           std::ranges::all_of(op.fields(),
                               [&](const Field& field) {
                                 const auto* body = std::get_if<std::shared_ptr<const Function>*>(&field.target);
                                 return body == nullptr || is_rowwise(***body);
                               }) &&
           std::ranges::all_of(node.outputs, [&](const TensorType& type) { return can_be_given(&type); });
  }
  if (!std::ranges::all_of(node.outputs, is_split)) return false;
  if (op.signature().traits.elementwise || op.get_if<BroadcastTo>() != nullptr) return true;
  if (std::ranges::none_of(inputs, [&](const TensorType* type) { return type != nullptr && is_split(*type); }))
    return false;
  const Function parts = decomposition(graph, node);
  return parts.outputs.empty()
             ? builtin_ops().all().contains(op.name()) && primitive_is_rowwise(op, inputs, node.outputs[0])
             : is_rowwise(parts);
}

bool RowSplit::primitive_is_rowwise(const Op& op, const InputTypes& inputs, const TensorType& output) const {
  // These would have left the result without its rows, had they mixed them.
  if (op.get_if<Transpose>() != nullptr || op.get_if<Reduction>() != nullptr || op.get_if<ArgExtreme>() != nullptr ||
      op.get_if<MatmulOptions>() != nullptr) {
    return true;
  }
  const int64_t axis = *axis_of(output);
  if (const std::optional<Axes> worked = worked_axes(op)) {
    const TensorType& x = *inputs[0];
    // An index of take_along_axis that is shorter than x meets other rows of it.
    const bool pairs_rows = op.get_if<Indexing>() != nullptr && x.rank() > 1 && inputs[1]->rank() == output.rank();
    if (pairs_rows && per_row(x.shape[axis]) != per_row(inputs[1]->shape[axis])) return false;
    const auto has_rows = [&](int64_t along) { return normalize_axis(along, x) == axis_of(x); };
    return is_fixed(op) && std::ranges::none_of(*worked, has_rows);
  }
  // Reshaping keeps rows together if as many elements come before them. All other ops take them on their first axis.
  const auto before = [&](const TensorType& type) {
    return evaluate(product(sub_shape(type.shape, 0, *axis_of(type))), sizes_);
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr || !axis_of(*inputs[i]) || op.signature().input(i).role == InputRole::shape) continue;
    const bool keeps_rows =
        op.signature().traits.exact ? before(*inputs[i]) == before(output) : axis_of(*inputs[i]) == 0 && axis == 0;
    if (!keeps_rows) return false;
  }
  return true;
}

std::optional<Function> RowSplit::parts_with_sums(const GraphData& graph, const Node& node) const {
  // A rule may give another gradient than the parts would. A sum's only part is itself, in float32.
  const bool may_open = !node.op.body().has_gradient() || node.op.get_if<Sum>() != nullptr;
  if (!may_open || std::ranges::none_of(node.outputs, [&](const TensorType& type) { return is_fixed(type.shape); }))
    return std::nullopt;
  Function parts = decomposition(graph, node);
  return parts.outputs.empty() ? std::nullopt : std::optional(std::move(parts));
}

}  // namespace weft::detail
