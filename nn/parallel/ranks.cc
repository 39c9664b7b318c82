#include "weft/nn/parallel/ranks.h"

#include "weft/nn/parallel/transport.h"

namespace weft::nn {

int Ranks::rank() const { return transport_ ? transport_->rank : 0; }

int Ranks::size() const { return transport_ ? transport_->size : 1; }

void Ranks::broadcast(const Parameters& parameters) const {
  if (size() == 1) return;
  std::string types;
  for (const Parameter& parameter : parameters) types += to_string(parameter.type());
  const size_t own = std::hash<std::string>()(types);
  size_t first = own;
  transport_->broadcast(std::as_writable_bytes(std::span(&first, 1)));
  require(own == first, "Ranks::broadcast: the parameters of rank {} differ from those of rank 0 in number or in type",
          rank());

  for (const Parameter& parameter : parameters) {
    Tensor value = parameter.value();
    transport_->broadcast(value.bytes());
    if (!is_first()) parameter.set(value);
  }
}

void Ranks::broadcast(const NamedParameters& state) const {
  Parameters parameters;
  for (const auto& [name, parameter] : state) parameters.push_back(parameter);
  broadcast(parameters);
}

}  // namespace weft::nn
