#include "weft/io/graph/graph_module.h"

#include <algorithm>
#include <set>

#include "weft/core/graph/op/attributes.h"
#include "weft/core/graph/rewrite.h"
#include "weft/core/plan/computation.h"
#include "weft/core/tensor/dim_parts.h"
#include "weft/io/graph/stored_graph.h"
#include "weft/ops/create/random_bits.h"
#include "weft/ops/rules.h"

namespace weft {
namespace detail {
namespace {

void require_distinct(const std::vector<std::string>& names, std::string_view what) {
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    require(!name.empty(), "GraphModule: an {} has no name", what);
    require(seen.insert(name).second, "GraphModule: two {}s are named \"{}\"", what, name);
  }
}

/// A generator advances whenever it is read.
bool advances_generator(const Graph& graph, const Effect& effect) {
  const auto* read = Access::data(graph).nodes[effect.trigger.node].op.get_if<ReadOp>();
  return read != nullptr && read->parameter == effect.target && effect.target.type() == TensorType{i64, {2}};
}

/// The parameters that the nodes behind `roots` read, in order.
Parameters read_for(const Graph& graph, const std::vector<ValueId>& roots, Follow follow) {
  Parameters found;
  for (const int32_t node : needed_nodes(Access::data(graph), roots, follow)) {
    if (const auto* read = Access::data(graph).nodes[node].op.get_if<ReadOp>()) found.push_back(read->parameter);
  }
  return found;
}

/// Puts other sizes in place of named ones.
class Renaming {
 public:
  void bind(const Shape& declared, const Shape& given) {
    for (size_t axis = 0; axis < std::min(declared.size(), given.size()); ++axis) {
      if (name_of(declared[axis]) != nullptr) known_.emplace(declared[axis], given[axis]);
    }
  }

  Dim operator()(const Dim& dim) {
    if (const auto found = known_.find(dim); found != known_.end()) return found->second;
    if (dim.is_constant() || name_of(dim) != nullptr) return dim;
    const auto [kind, a, b] = parts_of(dim);
    return known_.emplace(dim, assembled({kind, (*this)(a), (*this)(b)})).first->second;
  }

  Shape operator()(Shape shape) {
    for (Dim& dim : shape) dim = (*this)(dim);
    return shape;
  }

  Op operator()(const Op& op) {
    const auto rename = Overloaded{[&](Dim* dim) { *dim = (*this)(*dim); },  //
                                   [&](Shape* shape) { *shape = (*this)(*shape); }, [](auto) {}};
    return with_subgraphs(op.edited([&](const Field& field) { std::visit(rename, field.target); }),
                          [&](const Function& body) { return rewrite(body, {.op = std::ref(*this)}); });
  }

 private:
  DimMap<Dim> known_;
};

}  // namespace
}  // namespace detail

using detail::Access;

GraphModule::GraphModule(Values inputs, const NamedValues& outputs, Updates updates, NamedValues inner)
    : inputs_(std::move(inputs)), updates_(std::move(updates)), inner_(std::move(inner)) {
  for (const auto& [name, value] : outputs) {
    output_names_.push_back(name);
    outputs_.push_back(value);
  }
  detail::Computation::of(inputs_, outputs_, updates_);
  for (const Value& input : inputs_) input_names_.push_back(detail::producer(input).op.get<detail::InputOp>().name);
  for (const NamedValue& named : inner_) detail::ids_in(graph(), {named.value}, "GraphModule");
  detail::require_distinct(input_names_, "input");
  detail::require_distinct(output_names_, "output");
}

Graph GraphModule::graph() const { return (outputs_.empty() ? updates_.writes()[0].value : outputs_[0]).graph(); }

Value GraphModule::operator[](const std::string& name) const {
  if (const auto at = std::ranges::find(output_names_, name); at != output_names_.end()) {
    return outputs_[at - output_names_.begin()];
  }
  if (const auto at = std::ranges::find(input_names_, name); at != input_names_.end()) {
    return inputs_[at - input_names_.begin()];
  }
  const auto found = std::ranges::find(inner_, name, &NamedValue::name);
  require(found != inner_.end(), "GraphModule: no value is named \"{}\"; `weft show --values` lists the names", name);
  return found->value;
}

Parameters GraphModule::parameters() const {
  return detail::read_for(graph(), detail::ids_in(graph(), outputs_, "GraphModule"),
                          detail::Follow::differentiable_inputs);
}

NamedParameters GraphModule::state() const {
  std::vector<detail::ValueId> roots = detail::results_of(*this);
  const std::vector<detail::Effect> effects = detail::effects_of(graph(), roots);
  for (const detail::Effect& effect : effects) roots.push_back(effect.value);
  Parameters all = detail::read_for(graph(), roots, detail::Follow::all_inputs);
  for (const Updates::Write& write : updates_.writes()) all.push_back(write.target);
  for (const detail::Effect& effect : effects) all.push_back(effect.target);

  NamedParameters named;
  std::set<const detail::ParameterState*> seen;
  detail::UniqueNames names;
  for (const Parameter& parameter : all) {
    if (seen.insert(&Access::state(parameter)).second) named.emplace_back(names.take(parameter.name()), parameter);
  }
  return named;
}

void GraphModule::seed(uint64_t seed) const {
  for (const detail::Effect& effect : detail::effects_of(graph(), detail::results_of(*this))) {
    if (!detail::advances_generator(graph(), effect)) continue;
    effect.target.set(Tensor::from<int64_t>({static_cast<int64_t>(seed), 0}));
    seed = detail::hash_combine(seed, 1);  // Generators with one key would draw alike.
  }
}

Values GraphModule::operator()(const Values& arguments, Location where) const {
  require(!arguments.empty() && arguments.size() == inputs_.size(), "GraphModule: it takes {} arguments, not {}{}",
          inputs_.size(), arguments.size(), detail::at_line(where));
  const Graph source = graph(), target = arguments[0].graph();
  detail::ids_in(target, arguments, "GraphModule");
  detail::Renaming renaming;
  for (size_t i = 0; i < inputs_.size(); ++i) renaming.bind(inputs_[i].shape(), arguments[i].shape());

  detail::GraphCopier copier(source, target, std::ref(renaming));
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const TensorType expected{inputs_[i].dtype(), renaming(inputs_[i].shape())};
    require(arguments[i].dtype() == expected.dtype && may_equal(arguments[i].shape(), expected.shape),
            "GraphModule: the input \"{}\" is {}, but was given {}{}", input_names_[i], expected, arguments[i].type(),
            detail::at_line(where));
    copier.bind(Access::id(inputs_[i]), detail::reshaped(arguments[i], expected.shape));
  }

  // Each call draws from a generator of its own. A loop's steps derive theirs with numbers from 0 up.
  const std::vector<detail::ValueId> outputs = detail::ids_in(source, outputs_, "GraphModule");
  const std::vector<detail::Effect> effects = detail::effects_of(source, outputs);
  const int64_t call = -1 - std::ssize(Access::data(target).effects);
  for (const detail::Effect& effect : effects) {
    if (!detail::advances_generator(source, effect)) continue;
    copier.bind(effect.trigger, detail::derived_state(target.read(effect.target)) + call);
  }
  Values results = copier.copy(outputs);

  detail::GraphCopier verbatim(source, target);
  for (const detail::Effect& effect : effects) {
    const Values copies =
        (detail::advances_generator(source, effect) ? verbatim : copier).copy({effect.trigger, effect.value});
    detail::add_effect(copies[0], effect.target, copies[1]);
  }
  return results;
}

}  // namespace weft
