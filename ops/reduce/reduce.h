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

}  // namespace weft
