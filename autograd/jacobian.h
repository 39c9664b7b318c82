// Whole matrices of derivatives, and products with them. The results can be differentiated again.
#pragma once

#include <optional>

#include "weft/autograd/grad.h"

namespace weft {

/// `reverse` carries seeds from outputs to inputs, as `grad` does. `forward` goes the other way, as `jvp` does.
enum class AutodiffMode : uint8_t { reverse, forward };

struct JacobianOptions {
  /// `reverse` takes a direction for each element of y, and `forward` for each of x. By default it is `forward` if x
  /// has fewer elements, or if only y has named sizes, unless a rule on the path does not allow it.
  std::optional<AutodiffMode> mode{};
};

/// The derivative of each element of y by each element of x, which must be real floats. It has the axes of y and then
/// those of x, and the dtype of x. All directions go through one pass as a batch, in chunks that bound its memory.
Value jacobian(const Located& y, const Value& x, JacobianOptions options = {});

/// The same by each of several values, from one pass.
Values jacobian(const Located& y, const Values& wrt, JacobianOptions options = {});

/// The same by each of several parameters.
Values jacobian(const Located& y, const Parameters& wrt, JacobianOptions options = {});

/// The Jacobian of the Jacobian: it has the axes of y, and then those of x twice. The mode is that of the outer one.
Value hessian(const Located& y, const Value& x, JacobianOptions options = {});

/// The Hessian of y times `vectors`, without forming it. There is a vector and a result for each of `wrt`, of its type.
/// Throws unless y is a 0-D float.
Values hvp(const Located& y, const Values& wrt, const ValueList& vectors);
/// The same with respect to parameters.
Values hvp(const Located& y, const Parameters& wrt, const ValueList& vectors);
/// The same with respect to one Value.
template <std::derived_from<Value> T>
Value hvp(const Located& y, const T& wrt, const Value& vector) {
  return hvp(y, Values{wrt}, vector)[0];
}

/// The same with respect to one Parameter.
template <std::same_as<Parameter> T>
Value hvp(const Located& y, const T& wrt, const Value& vector) {
  return hvp(y, Parameters{wrt}, vector)[0];
}

}  // namespace weft
