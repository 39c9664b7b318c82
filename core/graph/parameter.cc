#include "weft/core/graph/parameter.h"

#include <algorithm>

#include "weft/core/graph/node.h"
#include "weft/core/graph/parameter_state.h"

namespace weft {
namespace detail {

ParameterState::ParameterState(Tensor initial, std::string name)
    : name_(std::move(name)), type_(initial.type()), bytes_(std::ssize(initial.bytes())) {
  mark_written(replicas_.emplace_back(nullptr, Access::taken(std::move(initial))));
}

Tensor ParameterState::view() {
  Replica& host = replica_on(nullptr);
  refresh(host);
  return Access::borrowed(type_, {host.memory.get(), static_cast<size_t>(bytes_)});
}

ParameterState::Replica& ParameterState::replica_on(DeviceMemory* device) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(replicas_, device, &Replica::device);
  return found != replicas_.end() ? *found : replicas_.emplace_back(device, device->allocate(bytes_));
}

void ParameterState::copy_newest_to(Replica& replica) {
  if (bytes_ == 0) return;
  const std::lock_guard lock(mutex_);
  Replica& host = replicas_.front();
  if (!is_current(host)) {
    const Replica& newest = *std::ranges::find_if(replicas_, [&](const Replica& other) { return is_current(other); });
    newest.device->read(host.memory.get(), newest.memory.get(), bytes_);
    host.version = version_.load();
  }
  if (!is_current(replica)) {
    replica.device->write(replica.memory.get(), host.memory.get(), bytes_);
    replica.version = version_.load();
  }
}

}  // namespace detail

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
