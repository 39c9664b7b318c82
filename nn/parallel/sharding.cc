#include "weft/nn/parallel/sharding.h"

#include <algorithm>

#include "weft/core/graph/op/attributes.h"
#include "weft/core/graph/rewrite.h"
#include "weft/ops/builtin.h"
#include "weft/ops/reduce/reduce_op.h"

namespace weft::detail {
namespace {

/// A value of the whole batch, as a rank has it: all of it, or its own rows, or both.
struct Forms {
  std::optional<int64_t> axis;  ///< Of the rows, if it can be divided.
  Value whole{}, own{};
  int64_t per_row = 0;  ///< Places along that axis.
};
using FormsList = std::vector<Forms*>;

class Sharder {
 public:
  Sharder(const RowSplit& split, int rank, Graph target, AllReducer& reducer)
      : split_(split),
        target_(std::move(target)),
        reducer_(reducer),
        begin_(split.start(rank)),
        end_(split.start(rank + 1)),
        whole_sizes_(split.sizes_for(split.rows())),
        own_sizes_(split.sizes_for(end_ - begin_)) {}

  /// What `roots` become, if `arguments` stand for `inputs`.
  FormsList copy(const Graph& source, const std::vector<ValueId>& inputs, const FormsList& arguments,
                 const std::vector<ValueId>& roots) {
    const GraphData& graph = Access::data(source);
    std::vector<FormsList> copies(graph.nodes.size());
    const auto copies_of = [&](const std::vector<ValueId>& ids) {
      FormsList found;
      for (const ValueId id : ids) found.push_back(id.present() ? copies[id.node][id.output] : nullptr);
      return found;
    };
    for (size_t i = 0; i < arguments.size(); ++i) copies[inputs[i].node] = {arguments[i]};
    for (const int32_t n : needed_nodes(graph, roots, Follow::all_inputs)) {
      if (copies[n].empty()) copies[n] = copy_node(graph, graph.nodes[n], copies_of(graph.nodes[n].inputs));
    }
    return copies_of(roots);
  }

  /// Ranks that have only their own rows gather the others, as a sum with zeros around each rank's.
  const Value& whole(Forms& x) {
    if (x.whole.defined()) return x.whole;
    const auto margin = [&](int64_t rows) {
      Shape shape = x.own.shape();
      shape[*x.axis] = rows * x.per_row;
      return zeros(target_, shape, x.own.dtype());
    };
    return x.whole = reducer_.sum(concat({margin(begin_), x.own, margin(split_.rows() - end_)}, *x.axis));
  }

 private:
  const Value& own(Forms& x) {
    if (!x.axis) return x.whole;
    if (!x.own.defined()) x.own = slice(x.whole, begin_ * x.per_row, end_ * x.per_row, {.axis = *x.axis});
    return x.own;
  }

  FormsList copy_node(const GraphData& graph, const Node& node, FormsList inputs) {
    const InheritScope scope(target_, node.origin);
    if (const auto* read = node.op.get_if<ReadOp>()) return kept(node, {target_.read(read->parameter)}, false);
    const auto applied = [&](bool to_own) {
      Values values;
      for (Forms* input : inputs) values.push_back(input == nullptr ? Value() : to_own ? own(*input) : whole(*input));
      return add_resolved(target_, with_sizes(node.op, to_own ? own_sizes_ : whole_sizes_), values);
    };
    if (split_.is_rowwise(graph, node)) return kept(node, applied(true), true);
    if (std::ranges::any_of(inputs, [](const Forms* input) { return input != nullptr && input->axis; })) {
      if (const std::optional<Function> parts = split_.parts_with_sums(graph, node)) {
        std::erase(inputs, nullptr);
        return copy(parts->graph, parts->inputs, inputs, parts->outputs);
      }
      if (node.op.get_if<Sum>() != nullptr) return kept(node, {reducer_.sum(applied(true)[0])}, false);
    }
    return kept(node, applied(false), false);
  }

  FormsList kept(const Node& node, const Values& results, bool are_own) {
    FormsList list;
    for (size_t k = 0; k < results.size(); ++k) {
      Forms& forms = forms_.emplace_back(Forms{split_.axis_of(node.outputs[k])});
      if (forms.axis) forms.per_row = evaluate(node.outputs[k].dim(*forms.axis), whole_sizes_) / split_.rows();
      (are_own && forms.axis ? forms.own : forms.whole) = results[k];
      list.push_back(&forms);
    }
    return list;
  }

  const RowSplit& split_;
  Graph target_;
  AllReducer& reducer_;
  int64_t begin_, end_;
  SizeBindings whole_sizes_, own_sizes_;
  std::deque<Forms> forms_;
};

}  // namespace

Computation shard(const Computation& whole, const RowSplit& split, int rank, const Graph& target, AllReducer& reducer) {
  // Sizes that one process would refuse are refused here too: one row for a batch norm, say.
  const SizeBindings sizes = split.sizes_for(split.rows());
  GraphCopier(whole.graph, Graph(), [&](const Op& op) { return with_sizes(op, sizes); }).copy(whole.roots());

  Sharder sharder(split, rank, target, reducer);
  std::vector<ValueId> roots = whole.roots();
  roots.insert(roots.end(), whole.inputs.begin(), whole.inputs.end());
  const FormsList copies = sharder.copy(whole.graph, {}, {}, roots);
  Computation part = whole;
  part.graph = target;
  auto next = copies.begin();
  for (ValueId& output : part.outputs) output = Access::id(sharder.whole(**next++));
  for (Computation::Write& write : part.writes) write.value = Access::id(sharder.whole(**next++));
  for (ValueId& input : part.inputs) input = Access::id(sharder.whole(**next++));
  return part;
}

}  // namespace weft::detail
