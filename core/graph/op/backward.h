#pragma once

#include <vector>

#include "weft/core/graph/value.h"

namespace weft {

/// What a gradient rule returns: one Value for each input of the op, of that input's type. It may be undefined, or
/// left off the end, where the gradient is not wanted. A wanted gradient that is missing is an error.
using Gradients = Values;

/// What a gradient rule is given: the forward node, and the gradient of its outputs.
class Backward {
 public:
  /// An input of the forward node, undefined if it is absent.
  const Value& input(size_t position = 0) const { return inputs_.at(position); }
  /// All inputs of the forward node.
  const Values& inputs() const { return inputs_; }
  /// An output of the forward node.
  const Value& output(size_t position = 0) const { return outputs_.at(position); }
  /// The gradient of an output. It is undefined if nothing depends on that output; at least one is defined.
  const Value& dout(size_t position = 0) const { return douts_.at(position); }
  /// Whether the gradient of an input is needed.
  bool wants(size_t position) const { return wanted_.at(position); }
  /// Whether the rule serves `jvp`, which relies on it being linear in `dout`.
  bool for_forward_mode() const { return for_forward_mode_; }

  /// Calls the nth function for the gradient of the nth input, if that is wanted.
  template <class... Rules>
  Gradients each(const Rules&... rules) const {
    size_t position = 0;
    return {(wants(position++) ? Value(rules()) : Value())...};
  }

 private:
  friend struct detail::Access;

  Values inputs_, outputs_, douts_;
  std::vector<bool> wanted_;
  bool for_forward_mode_ = false;
};

}  // namespace weft
