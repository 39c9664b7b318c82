#include "weft/core/graph/graph.h"

#include "weft/core/graph/node.h"

namespace weft {

using detail::Access;
using detail::NodeScope;
using detail::Origin;

namespace {

/// What a frozen parameter is read through.
struct Frozen {
  static constexpr auto signature = "frozen(x: constant) -> y";
  static constexpr OpTraits traits{.elementwise = true, .exact = true};

  TensorType infer(const TensorType& x) const { return x; }
  Value decompose(const Value& x) const { return x; }
};

std::unique_ptr<NodeScope> replacing_reads(const Parameters& parameters, const Values& values, Location where) {
  const std::string line = detail::at_line(where);
  require(parameters.size() == values.size(), "with_weights: there are {} values for {} parameters{}", values.size(),
          parameters.size(), line);
  if (values.empty()) return nullptr;
  detail::ids_in(values[0].graph(), values, "with_weights");
  std::unordered_map<const detail::ParameterState*, Value> replacements;
  for (size_t k = 0; k < values.size(); ++k) {
    const Parameter& parameter = parameters[k];
    require(detail::types_may_equal(values[k].type(), parameter.type()), "with_weights: \"{}\" is {}, not {}{}",
            parameter.name(), parameter.type(), values[k].type(), line);
    require(replacements.emplace(&Access::state(parameter), values[k]).second, "with_weights: \"{}\" is listed twice{}",
            parameter.name(), line);
  }
  return std::make_unique<NodeScope>(values[0].graph(), nullptr, [replacements](const detail::Node& node) {
    const auto* read = node.op.get_if<detail::ReadOp>();
    const auto found = read != nullptr ? replacements.find(&Access::state(read->parameter)) : replacements.end();
    return found != replacements.end() ? Values{found->second} : Values();
  });
}

}  // namespace

// Defined here, because inlining them at every use makes users' programs slow to compile.
Value::Value(const Value& other) = default;
Value& Value::operator=(const Value& other) = default;
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;

Graph Value::graph() const { return Access::graph(*this); }

const TensorType& Value::type() const { return Access::data(*this).type(id_); }

Graph::Graph() : data_(std::make_shared<detail::GraphData>()) {}

Value Graph::input(const std::string& name, DType dtype, const Shape& shape, Location where) const {
  return apply_all(*this, detail::InputOp{name, dtype, shape}, {}, where)[0];
}

Value Graph::constant(const Tensor& tensor, Location where) const {
  return apply_all(*this, detail::ConstantOp{tensor.clone()}, {}, where)[0];
}

Value Graph::read(const Parameter& parameter, Location where) const {
  if (parameter.is_frozen()) return apply_op(Frozen{}, {read(Access::thawed(parameter), where)}, where);
  return apply_all(*this, detail::ReadOp{parameter}, {}, where)[0];
}

Scope::Scope(std::unique_ptr<NodeScope> scope) : scope_(std::move(scope)) {}
Scope::~Scope() = default;

NameScope::NameScope(const Graph& graph, const std::string& name)
    : Scope(std::make_unique<NodeScope>(graph, [name](Origin& origin) {
        origin.scope = std::make_shared<const std::string>(origin.scope ? *origin.scope + "/" + name : name);
      })) {}

BackendScope::BackendScope(const Graph& graph, const std::string& backend)
    : Scope(std::make_unique<NodeScope>(
          graph, [pin = std::make_shared<const std::string>(backend)](Origin& origin) { origin.pin = pin; })) {}

CallerScope::CallerScope(const Located& argument) : CallerScope(argument.graph(), argument.where) {}

CallerScope::CallerScope(const Graph& graph, Location where)
    : Scope(std::make_unique<NodeScope>(graph, [where](Origin& origin) {
        if (origin.where.file == nullptr && origin.op == nullptr) origin.where = where;
      })) {}

WeightScope::WeightScope(const Parameters& parameters, const Values& values, Location where)
    : Scope(replacing_reads(parameters, values, where)) {}

}  // namespace weft
