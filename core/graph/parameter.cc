#include "weft/core/graph/parameter.h"

#include <algorithm>

#include "weft/core/graph/node.h"
#include "weft/core/graph/parameter_state.h"

namespace weft {

using detail::Access;

Parameter::Parameter(Tensor initial, std::string name)
    : state_(std::make_shared<detail::ParameterState>(std::move(initial), std::move(name))) {}

const std::string& Parameter::name() const { return Access::state(*this).name(); }

TensorType Parameter::type() const { return Access::state(*this).type(); }

Parameter Parameter::frozen() const {
  Parameter handle = *this;
  handle.frozen_ = true;
  return handle;
}

Tensor Parameter::value() const { return Access::state(*this).view().clone(); }

void Parameter::set(const Tensor& value) const {
  require(value.type() == type(), "Parameter::set: \"{}\" is {}, not {}", name(), type(), value.type());
  auto& host = state_->replica_on(nullptr);
  std::ranges::copy(value.bytes(), host.memory.get());
  state_->mark_written(host);
}

}  // namespace weft
