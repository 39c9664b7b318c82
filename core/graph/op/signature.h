#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// What passes need to know of an op, beyond its inputs and outputs.
struct OpTraits {
  /// Each element of the result depends only on the inputs' elements at the same place, after broadcasting.
  bool elementwise = false;
  /// It rounds nothing, so 16-bit floats need not be widened for it.
  bool exact = false;
  /// Its first result holds the elements of its last input, in their order.
  bool reshapes = false;
  /// Its work is matrix products, so `nn::MixedPrecision` narrows its operands.
  bool product = false;
  /// The name of its kernel when its second output is read, if that has a kernel of its own.
  std::string_view kernel_with_intermediate{};
};

namespace detail {

enum class InputRole {
  differentiable,
  constant,  ///< Its gradient is zero.
  index,     ///< Integers or a mask. It has no gradient, and does not decide the kernel's dtype.
  shape,     ///< Only its type is read: it keeps no buffer alive.
};

struct InputSpec {
  std::string name;
  InputRole role = InputRole::differentiable;
  bool optional = false;
  bool variadic = false;
};

struct Signature {
  std::string text;
  std::string name;
  std::vector<InputSpec> inputs;
  OpTraits traits;
  mutable bool is_builtin = false;  ///< A user's op may have the name of one, but gets none of its kernels.

  /// A variadic input, which is last, stands for every position from its own on.
  const InputSpec& input(size_t position) const {
    return inputs[position < inputs.size() ? position : inputs.size() - 1];
  }
};

/// Parses the notation that `Op` describes. The result lives as long as the program.
const Signature& parse_signature(std::string_view text, const OpTraits& traits);

}  // namespace detail
}  // namespace weft
