#include "weft/core/graph/graph.h"

#include "weft/core/graph/node.h"

namespace weft {

using detail::Access;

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
  if (parameter.is_frozen()) return apply_op(detail::StopGradient{}, {read(Access::thawed(parameter), where)}, where);
  // One node for each parameter, so that the gradients of all its uses meet.
  const detail::ParameterState* state = &Access::state(parameter);
  if (!data_->reads.contains(state)) {
    data_->reads.emplace(state, Access::id(apply_all(*this, detail::ReadOp{parameter}, {}, where)[0]));
  }
  return Access::value(*this, data_->reads[state]);
}

namespace detail {

OriginGuard::OriginGuard(const Graph& graph) : graph_(graph), saved_(std::make_unique<Origin>(origin())) {}

OriginGuard::~OriginGuard() { origin() = *saved_; }

Origin& OriginGuard::origin() { return Access::data(graph_).ambient; }

}  // namespace detail

NameScope::NameScope(const Graph& graph, const std::string& name) : OriginGuard(graph) {
  origin().scope = std::make_shared<const std::string>(origin().scope ? *origin().scope + "/" + name : name);
}

BackendScope::BackendScope(const Graph& graph, const std::string& backend) : OriginGuard(graph) {
  origin().pin = std::make_shared<const std::string>(backend);
}

CallerScope::CallerScope(const Located& argument) : CallerScope(argument.graph(), argument.where) {}

CallerScope::CallerScope(const Graph& graph, Location where) : OriginGuard(graph) {
  if (origin().where.file == nullptr && origin().op == nullptr) origin().where = where;
}

}  // namespace weft
