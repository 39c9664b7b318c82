#include "weft/nn/stateful.h"

#include "weft/core/error.h"

namespace weft::nn {

Stateful::Stateful() : address_(std::make_shared<const Stateful*>(this)) {}

Stateful::Stateful(const Stateful& other) { *this = other; }

Stateful::Stateful(Stateful&& other) noexcept : address_(std::move(other.address_)) {
  if (address_) *address_ = this;
}

Stateful::~Stateful() = default;

// Whoever follows the object that is assigned to goes on following it.
Stateful& Stateful::operator=(const Stateful& other) {
  if (this == &other) return *this;
  if (!address_) address_ = std::make_shared<const Stateful*>(this);
  if (!other.address_) address_ = nullptr;
  return *this;
}

Stateful& Stateful::operator=(Stateful&& other) noexcept {
  std::shared_ptr<const Stateful*> taken = std::move(other.address_);
  if (!address_ || !taken) address_ = std::move(taken);
  if (address_) *address_ = this;
  return *this;
}

void Stateful::require_not_moved(std::string_view name) const {
  require(address_ != nullptr, "{}: it has been moved from", name);
}

}  // namespace weft::nn
