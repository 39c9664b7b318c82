#pragma once

#include <memory>
#include <string>
#include <vector>

#include "weft/core/tensor/tensor.h"

namespace weft {
namespace detail {
class ParameterState;
struct Access;
}  // namespace detail

/// A tensor that outlives runs: a weight, an optimizer's moment, a counter. It belongs to no graph, so that many
/// graphs and Programs can share it, on any backends: each sees the latest value. Copies of a Parameter are the same
/// parameter.
class Parameter {
 public:
  /// No parameter: an absent bias, say.
  Parameter() = default;
  /// A new parameter that starts as a copy of `initial`, or takes its memory if no other Tensor has that. The name
  /// appears in printed graphs and in errors.
  explicit Parameter(Tensor initial, std::string name = "parameter");

  /// False for a default-constructed Parameter.
  bool defined() const { return state_ != nullptr; }
  const std::string& name() const;
  TensorType type() const;

  /// A copy of the present value.
  Tensor value() const;
  /// Replaces the value with a copy of `value`. Throws unless that has the same type.
  void set(const Tensor& value) const;

  /// The same parameter, but no gradient flows into it from the uses of this handle.
  Parameter frozen() const;
  bool is_frozen() const { return frozen_; }

  /// Whether the two are the same parameter, frozen or not.
  friend bool operator==(const Parameter& a, const Parameter& b) { return a.state_ == b.state_; }

 private:
  friend struct detail::Access;

  std::shared_ptr<detail::ParameterState> state_;
  bool frozen_ = false;
};

using Parameters = std::vector<Parameter>;
/// Parameters under dotted names: "encoder.0.weight".
using NamedParameters = std::vector<std::pair<std::string, Parameter>>;

}  // namespace weft
