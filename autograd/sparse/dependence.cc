#include "weft/autograd/sparse/dependence.h"

#include <algorithm>

#include "weft/autograd/control/cond_op.h"
#include "weft/autograd/control/loop.h"
#include "weft/backends/compile.h"
#include "weft/core/tensor/strides.h"
#include "weft/ops/elementwise/logic_op.h"
#include "weft/ops/elementwise/subtract_op.h"
#include "weft/ops/expand.h"
#include "weft/ops/index/gather_op.h"
#include "weft/ops/layers/conv_op.h"
#include "weft/ops/layers/pool_op.h"
#include "weft/ops/linalg/matmul_op.h"
#include "weft/ops/linalg/solve_op.h"
#include "weft/ops/reduce/cumulative_op.h"
#include "weft/ops/reduce/reduce_op.h"

namespace weft::detail {
namespace {

using V = const Value&;

const CompileOptions& run_once() {
  static const CompileOptions options{.backend = Backend::cpu, .threads = 1, .optimizations = Optimizations::none()};
  return options;
}

int64_t count_of(const TensorType& type) { return product(sizes_of(type.shape)); }

/// For each element of `whole`, the element of `part` that broadcasts to it.
Sizes sources_in(const Shape& part, const Shape& whole) {
  const Sizes sizes = sizes_of(part);
  return all_offsets(sizes_of(whole), broadcast_strides(sizes, row_major_strides(sizes), std::ssize(whole)));
}

/// Each element depends on all that its line along the axis does.
Value mixed_along(V x, int64_t axis) { return broadcast_to(sum(x, axis, true), x.shape()); }

/// Carries a set of the seed's elements through the graph, for each element of each value.
class Dependence {
 public:
  explicit Dependence(V seed) : graph_(seed.graph()), data_(Access::data(seed)) {
    SetIds own(count_of(seed.type()));
    for (int i = 0; i < std::ssize(own); ++i) own[i] = sets_.single(i);
    give(seed, std::move(own));
  }

  Lines lines_of(V result) {
    follow({result}, 0);
    Lines lines;
    for (const SetId id : sets_or_none(result)) lines.push_back(sets_[id]);
    return lines;
  }

 private:
  using Results = std::vector<SetIds>;

  const SetIds* sets_of(V x) const { return x.defined() ? of_value_.get(Access::id(x)).get() : nullptr; }
  SetIds sets_or_none(V x) const { return sets_of(x) != nullptr ? *sets_of(x) : SetIds(count_of(x.type())); }

  void give(V x, SetIds ids) {
    if (is_inexact(x.dtype()) && std::ranges::count(ids, 0) < std::ssize(ids)) {
      of_value_[Access::id(x)] = std::make_shared<const SetIds>(std::move(ids));
    }
  }

  /// The elements of x, if they depend on no input and no parameter.
  const Tensor* constant(V x, DType dtype) {
    if (!is_fixed_.get({Access::id(x).node})) return nullptr;
    const std::tuple key(Access::id(x).node, Access::id(x).output, dtype);
    if (!constants_.contains(key)) {
      const auto* given = producer(x).op.get_if<ConstantOp>();
      constants_.emplace(key, given != nullptr && given->value.count() == 1 ? given->value.to(dtype)
                                                                            : evaluate(cast(x, dtype), run_once()));
    }
    return &constants_.at(key);
  }

  Factor factor(V x) {
    if (!x.defined()) return {};
    const Tensor* nonzero = constant(x, boolean);
    return {sizes_of(x.shape()), sets_of(x), nonzero != nullptr ? nonzero->data<bool>() : std::span<const bool>()};
  }

  void follow(const Values& roots, int32_t first) {
    for (const int32_t n : needed_nodes(data_, ids_in(graph_, roots, "pattern"), Follow::data_inputs, first)) {
      const Node& node = data_.nodes[n];
      bool is_fixed = !is_source(node) || node.op.get_if<ConstantOp>() != nullptr, varies = false;
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        const InputRole role = node.op.signature().input(i).role;
        if (!node.inputs[i].present() || role == InputRole::shape) continue;
        is_fixed = is_fixed && is_fixed_.get({node.inputs[i].node});
        varies = varies || (role == InputRole::differentiable && of_value_.get(node.inputs[i]));
      }
      is_fixed_[{n}] = is_fixed;
      if (!varies) continue;
      Results results = sets_of_node(n, values_of(graph_, node.inputs));
      for (int32_t k = 0; k < std::ssize(results); ++k) give(Access::value(graph_, {n, k}), std::move(results[k]));
    }
  }

  /// The sets of what `build` adds to the graph. A value that depends on nothing has none.
  Results through(const std::function<Values()>& build) {
    const int32_t first = data_.size();
    const Values values = build();
    follow(values, first);
    Results results;
    for (V value : values) results.push_back(sets_of(value) != nullptr ? *sets_of(value) : SetIds());
    return results;
  }

  Results sets_of_node(int32_t index, const Values& x) {
    const Node& node = data_.nodes[index];
    const Op& op = node.op;
    const OpTraits& traits = op.signature().traits;
    if (traits.reshapes) return {sets_or_none(x.back())};
    if (traits.elementwise) return Results(node.outputs.size(), by_place(index, x));
    if (const auto* loop = op.get_if<Loop>()) return looped(*loop, x);
    if (Results results = through([&] { return stand_ins(node, x); }); !results.empty()) return results;
    if (const auto* reduction = op.get_if<Sum>()) return {summed(x[0], reduction->result(x[0].type(), true).shape)};
    if (op.get_if<Cumsum>() != nullptr && sets_of(x[1]) == nullptr) return {running(x[0], op.get<Cumsum>().axis)};
    if (op.get_if<Matmul>() != nullptr) return {sets_of_product(sets_, op, factor(x[0]), factor(x[1]))};
    if (op.get_if<Pooling>() != nullptr || op.get_if<ConvolutionBackward>() != nullptr ||
        (op.get_if<Conv2d>() != nullptr && sets_of(x[2]) == nullptr)) {
      std::vector<Factor> factors;
      for (V input : x) factors.push_back(factor(input));
      return {sets_of_windows(sets_, op, factors, sizes_of(node.outputs[0].shape))};
    }
    if (traits.exact && builtin_ops().all().contains(op.name())) return {moved(op, x, {})};
    if (op.get_if<Indexing>() != nullptr) return {scattered(op, x)};
    return dense(node, x);
  }

  /// Other nodes with the same dependence, if there are simpler ones.
  Values stand_ins(const Node& node, const Values& x) {
    const Op& op = node.op;
    if (const auto* branch = op.get_if<Cond>()) {
      Values either = branch->then->inlined(graph_, {x.begin() + 1, x.end()});
      const Values other = branch->otherwise->inlined(graph_, {x.begin() + 1, x.end()});
      for (size_t k = 0; k < either.size(); ++k) either[k] = either[k] + other[k];
      return either;
    }
    if (const auto* difference = op.get_if<SubtractGrad>()) {
      const auto summed_to = [&](V like) { return sum_to(x[2], difference->aligned(like.type(), x[2].rank())); };
      return {summed_to(x[0]), summed_to(x[1])};
    }
    if (op.get_if<LinearSystem>() != nullptr && sets_of(x[0]) == nullptr)
      return {broadcast_to(mixed_along(x[1], -2), node.outputs[0].shape)};
    if (const auto* indexing = op.get_if<Indexing>(); indexing != nullptr && constant(x[1], i64) == nullptr) {
      // An index that only the run knows may be any.
      if (x.size() == 2) return add_resolved(graph_, op, {mixed_along(x[0], indexing->axis), zeros_like(x[1])});
      return {x[0] +
              mixed_along(add_resolved(graph_, op, {zeros_like(x[0]), zeros_like(x[1]), x[2]})[0], indexing->axis)};
    }
    return op.body().call_decompose(graph_, x);
  }

  SetIds by_place(int32_t index, const Values& x) {
    const Node& node = data_.nodes[index];
    const Shape& shape = node.outputs[0].shape;
    const auto* given = node.op.get_if<Aligned>();
    const auto sources = [&](V operand) {
      return sources_in((given != nullptr ? *given : Aligned()).aligned(operand.type(), std::ssize(shape)), shape);
    };
    const bool is_choice = node.op.get_if<Where>() != nullptr, scales = is_product(Access::value(graph_, {index}));
    SetIds result(count_of(node.outputs[0]));
    for (size_t i = 0; i < x.size(); ++i) {
      if (sets_of(x[i]) == nullptr || node.op.signature().input(i).role != InputRole::differentiable) continue;
      const Value gate = is_choice ? x[0] : scales ? x[1 - i] : Value();
      const std::span<const bool> is_open = factor(gate).nonzero;
      const Sizes from = sources(x[i]), gates = is_open.empty() ? Sizes() : sources(gate);
      const SetIds& own = *sets_of(x[i]);
      for (size_t at = 0; at < result.size(); ++at) {
        if (is_open.empty() || is_open[gates[at]] == (i < 2)) result[at] = sets_.united(result[at], own[from[at]]);
      }
    }
    return result;
  }

  SetIds summed(V x, const Shape& kept) {
    Unions unions(product(sizes_of(kept)));
    auto set = sets_of(x)->begin();
    for (const int64_t target : sources_in(kept, x.shape())) unions.add(target, *set++);
    return std::move(unions).united(sets_);
  }

  SetIds running(V x, int64_t axis) {
    SetIds ids = *sets_of(x);
    if (x.rank() == 0) return ids;
    const int64_t stride = row_major_strides(sizes_of(x.shape()))[normalize_axis(axis, x.type())],
                  length = x.dim(axis).value();
    for (int64_t at = 0; at < std::ssize(ids); ++at) {
      if (at / stride % length > 0) ids[at] = sets_.united(ids[at], ids[at - stride]);
    }
    return ids;
  }

  /// Runs an op that only moves elements on the names of their sets, or on `first` in place of its first input's.
  SetIds moved(const Op& op, const Values& x, const std::optional<SetIds>& first) {
    const Graph probe;
    Values inputs;
    for (size_t i = 0; i < x.size(); ++i) {
      const InputRole role = op.signature().input(i).role;
      inputs.push_back(
          role == InputRole::shape ? zeros(probe, x[i].shape(), i32)
          : role == InputRole::index
              ? probe.constant(*constant(x[i], i64))
              : probe.constant(Tensor::from(i == 0 && first ? *first : sets_or_none(x[i]), sizes_of(x[i].shape()))));
    }
    return evaluate(add_resolved(probe, op, inputs)[0], run_once()).to_vector<SetId>();
  }

  SetIds scattered(const Op& op, const Values& x) {
    SetIds places = sets_or_none(x[0]);
    Unions unions(std::ssize(places));
    for (SetId at = 0; at < std::ssize(places); ++at) unions.add(at, std::exchange(places[at], at));
    const Indexing& indexing = op.get<Indexing>();
    const Op reverse = op.get_if<Scattering>() != nullptr ? Op(Gather{indexing}) : Op(TakeAlongAxis{indexing});
    const SetIds targets = moved(reverse, {x[0], x[1]}, places), added = sets_or_none(x[2]);
    for (size_t k = 0; k < targets.size(); ++k) unions.add(targets[k], added[k]);
    return std::move(unions).united(sets_);
  }

  Results dense(const Node& node, const Values& x) {
    SetIds all;
    for (V input : x) {
      if (const SetIds* own = sets_of(input)) all.insert(all.end(), own->begin(), own->end());
    }
    const SetId everything = sets_.united(std::move(all));
    Results results;
    for (const TensorType& type : node.outputs) results.emplace_back(count_of(type), everything);
    return results;
  }

  /// Takes each step. A loop that decides when to end is repeated until no set grows, and its stacks have one row,
  /// which stands for all.
  Results looped(const Loop& loop, const Values& x) {
    const Function step{loop.body->graph, loop.body->inputs, loop.results()};
    const std::vector<TensorType> types = step.types(step.inputs), result_types = step.types(step.outputs);
    const int64_t length = loop.decides() ? 1 : loop.length.value();
    Results outputs(step.outputs.size());
    for (int64_t k = 0; k < std::ssize(outputs); ++k) {
      outputs[k] = k < loop.carried ? sets_or_none(x[k]) : SetIds(length * count_of(result_types[k]));
    }
    for (int64_t done = 0; done < length;) {
      const int64_t place = loop.reverse ? length - 1 - done : done;
      const Results results = through([&] {
        Values arguments = x;
        for (int64_t i = 0; i < loop.carried + loop.sliced; ++i) {
          const bool is_known = i >= loop.carried && !loop.decides() && is_fixed_.get({Access::id(x[i]).node});
          arguments[i] = is_known ? select(x[i], 0, place) : graph_.input("argument", types[i].dtype, types[i].shape);
          if (i < loop.carried) give(arguments[i], outputs[i]);
          if (i < loop.carried || sets_of(x[i]) == nullptr) continue;
          const auto row = sets_of(x[i])->begin() + place * count_of(types[i]);
          give(arguments[i], {row, row + count_of(types[i])});
        }
        return step.inlined(graph_, arguments);
      });
      bool has_grown = false;
      for (int64_t k = 0; k < std::ssize(results); ++k) {
        if (k < loop.carried && !loop.decides()) std::ranges::fill(outputs[k], 0);
        auto set = outputs[k].begin() + (k < loop.carried ? 0 : place * std::ssize(results[k]));
        for (const SetId more : results[k]) {
          const SetId before = std::exchange(*set, sets_.united(*set, more));
          has_grown = has_grown || *set != before;
          ++set;
        }
      }
      if (!loop.decides() || !has_grown) ++done;
    }
    return outputs;
  }

  Graph graph_;
  const GraphData& data_;
  IndexSets sets_;
  ValueMap<std::shared_ptr<const SetIds>> of_value_;
  ValueMap<bool> is_fixed_;  // By node.
  std::map<std::tuple<int32_t, int32_t, DType>, Tensor> constants_;
};

}  // namespace

Lines elements_behind(const Value& result, const Value& seed) { return Dependence(seed).lines_of(result); }

}  // namespace weft::detail
