#include "weft/core/graph/parameter.h"

#include "weft/core/graph/node.h"
#include "weft/core/graph/parameter_state.h"

namespace weft {

using detail::Access;

Parameter::Parameter(const Tensor& initial, std::string name) : state_(std::make_shared<detail::ParameterState>()) {
  state_->name = std::move(name);
  state_->host = initial.clone();
}

const std::string& Parameter::name() const { return Access::state(*this).name; }

TensorType Parameter::type() const { return Access::state(*this).host.type(); }

Tensor Parameter::value() const { return Access::state(*this).host.clone(); }

void Parameter::set(const Tensor& value) const {
  require(value.type() == type(), "Parameter::set: \"{}\" is {}, not {}", name(), type(), value.type());
  std::ranges::copy(value.bytes(), state_->host.bytes().begin());
}

}  // namespace weft
