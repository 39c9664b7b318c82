#pragma once

#include "weft/core/graph/function.h"

namespace weft::detail {

/// The op behind `custom_gradient`. Its inputs are the user's arguments, and then the values that either function
/// captured.
struct CustomGradient {
  static constexpr auto signature = "custom_gradient(inputs...) -> outputs...";
  std::shared_ptr<const Function> forward;
  /// Takes the arguments, the outputs, their gradients and the captured values. Gives the gradient of each of
  /// `covered`.
  std::shared_ptr<const Function> backward;
  int64_t argument_count = 0;
  Sizes covered;
  bool linear = false;

  void fields(Fields& f);
  std::vector<TensorType> infer(const InputTypes& inputs) const;
  Values decompose(const Values& inputs) const;
  Gradients gradient(const Backward& b) const;
  /// Throws if a gradient is wanted that the rule does not give.
  void require_rule(const Backward& b) const;
};

}  // namespace weft::detail
