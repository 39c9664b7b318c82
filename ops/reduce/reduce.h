// Reductions. With `keepdim`, each reduced axis stays, with size 1.
// Unless a function says otherwise, its result has the dtype of the input.
#pragma once

#include <optional>

#include "weft/ops/operand.h"

namespace weft {

/// The axes that a reduction removes: one, a list, or by default all. An empty `Axes` means none.
struct ReducedAxes {
  ReducedAxes() = default;
  template <std::integral T>
  ReducedAxes(T axis) : listed(Axes{static_cast<int64_t>(axis)}) {}
  ReducedAxes(std::initializer_list<int64_t> axes) : listed(Axes(axes)) {}
  ReducedAxes(Axes axes) : listed(std::move(axes)) {}

  std::optional<Axes> listed;
};

/// The sum, the mean and the product. `sum` and `prod` of bools and of 8- and 16-bit integers are int64.
Value sum(const Located& x, const ReducedAxes& axes = {}, bool keepdim = false);
Value mean(const Located& x, const ReducedAxes& axes = {}, bool keepdim = false);
Value prod(const Located& x, const ReducedAxes& axes = {}, bool keepdim = false);
/// The largest and the smallest element, of which there must be one. NaN wins, and ties share the gradient.
Value max(const Located& x, const ReducedAxes& axes = {}, bool keepdim = false);
Value min(const Located& x, const ReducedAxes& axes = {}, bool keepdim = false);
/// log(sum(exp(x))), without overflow. Over a row of -inf it is -inf, with a gradient of 0.
Value logsumexp(const Located& x, const ReducedAxes& axes = {}, bool keepdim = false);
/// The Euclidean norm, without overflow or underflow. Its gradient at 0 is 0, and its square is smooth there.
Value norm(const Located& x, const ReducedAxes& axes = {}, bool keepdim = false);
/// The variance: the sum of squared deviations, divided by their number less `correction`.
Value var(const Located& x, const ReducedAxes& axes = {}, bool keepdim = false, double correction = 1);
/// Whether any element, or every element, is true or nonzero. The result is bool.
Value any(const Located& x, const ReducedAxes& axes = {}, bool keepdim = false);
Value all(const Located& x, const ReducedAxes& axes = {}, bool keepdim = false);

/// The int64 position of the first largest, or first smallest, element along an axis. NaN wins.
Value argmax(const Located& x, int64_t axis, bool keepdim = false);
Value argmin(const Located& x, int64_t axis, bool keepdim = false);

namespace detail {

struct Reduction {
  std::optional<Axes> axes;
  bool keepdim = false;

  void fields(Fields& f);
  /// For each axis of x, whether it is reduced.
  std::vector<bool> reduced(const TensorType& x) const;
  TensorType result(const TensorType& x, bool keep) const;
};

struct ArgExtreme {
  int64_t axis = 0;
  bool keepdim = false;

  void fields(Fields& f);
  TensorType infer(const TensorType& x) const;
};

/// The largest element along these axes, which stay and may be empty. It has a zero gradient.
Value detached_max(const Value& x, const std::optional<Axes>& axes);
/// x less its mean along these axes. It is centred twice, as rounding a large mean leaves an offset.
Value centred(const Value& x, const Axes& axes);
/// x, as int64 if it holds bools or integers too small for their own sums.
Value countable(const Located& x);
/// The sum in the dtype of x, whatever that is.
Value wrapping_sum(const Value& x, const Axes& axes, bool keepdim);

}  // namespace detail
}  // namespace weft
