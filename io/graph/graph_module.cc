#include "weft/io/graph/graph_module.h"

#include <algorithm>
#include <set>

#include "weft/core/graph/function.h"
#include "weft/core/graph/op/attributes.h"
#include "weft/core/plan/computation.h"
#include "weft/core/tensor/dim_parts.h"
#include "weft/io/graph/stored_graph.h"
#include "weft/ops/shape/reshape.h"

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
                                   [&](Shape* shape) { *shape = (*this)(*shape); },
                                   [&](std::shared_ptr<const Function>* body) {
                                     *body = std::make_shared<const Function>((*body)->transformed(std::ref(*this)));
                                   },
                                   [](auto) {}};
    return op.edited([&](const Field& field) { std::visit(rename, field.target); });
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
  const detail::GraphData& data = Access::data(graph());
  std::vector<bool> reached(data.nodes.size());
  const auto reach = [&](detail::ValueId id) {
    if (id.present() && is_inexact(data.type(id).dtype)) reached[id.node] = true;
  };
  for (const Value& output : outputs_) reach(Access::id(output));
  Parameters found;
  for (int64_t n = std::ssize(reached) - 1; n >= 0; --n) {
    if (!reached[n]) continue;
    const detail::Node& node = data.nodes[n];
    if (const auto* read = node.op.get_if<detail::ReadOp>()) found.push_back(read->parameter);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.op.signature().input(i).role == detail::InputRole::differentiable) reach(node.inputs[i]);
    }
  }
  std::ranges::reverse(found);
  return found;
}

Values GraphModule::operator()(const Values& arguments, Location where) const {
  require(!arguments.empty() && arguments.size() == inputs_.size(), "GraphModule: it takes {} arguments, not {}{}",
          inputs_.size(), arguments.size(), detail::at_line(where));
  const Graph source = graph(), target = arguments[0].graph();
  detail::ids_in(target, arguments, "GraphModule");
  detail::Renaming renaming;
  for (size_t i = 0; i < inputs_.size(); ++i) renaming.bind(inputs_[i].shape(), arguments[i].shape());

  const std::vector<detail::Effect> effects = detail::effects_of(inputs_, outputs_, {});
  detail::GraphCopier copier(source, target, std::ref(renaming));
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const TensorType expected{inputs_[i].dtype(), renaming(inputs_[i].shape())};
    require(arguments[i].dtype() == expected.dtype && detail::may_equal(arguments[i].shape(), expected.shape),
            "GraphModule: the input \"{}\" is {}, but was given {}{}", input_names_[i], expected, arguments[i].type(),
            detail::at_line(where));
    copier.bind(Access::id(inputs_[i]), detail::reshaped(arguments[i], expected.shape));
  }
  Values results = copier.copy(detail::ids_in(source, outputs_, "GraphModule"));
  for (const detail::Effect& effect : effects) {
    const std::vector<detail::ValueId> copies = detail::ids_in(target, copier.copy({effect.trigger, effect.value}), "");
    Access::data(target).effects.push_back({copies[0], effect.target, copies[1]});
  }
  return results;
}

}  // namespace weft
