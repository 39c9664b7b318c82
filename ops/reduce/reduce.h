// Reductions. With `keepdim`, each reduced axis stays, with size 1. The result has the dtype of the input.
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

/// The sum, the mean and the product.
Value sum(const Located& x, const ReducedAxes& axes = {}, bool keepdim = false);
Value mean(const Located& x, const ReducedAxes& axes = {}, bool keepdim = false);
Value prod(const Located& x, const ReducedAxes& axes = {}, bool keepdim = false);
/// The largest and the smallest element, of which there must be one. NaN wins, and ties share the gradient.
Value max(const Located& x, const ReducedAxes& axes = {}, bool keepdim = false);
Value min(const Located& x, const ReducedAxes& axes = {}, bool keepdim = false);
/// log(sum(exp(x))), without overflow.
Value logsumexp(const Located& x, const ReducedAxes& axes = {}, bool keepdim = false);
/// The Euclidean norm. Its gradient at 0 is 0.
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
/// What to subtract from x, along these axes, so that `exp` cannot overflow. It has a zero gradient.
Value exponent_shift(const Value& x, const std::optional<Axes>& axes);

}  // namespace detail
}  // namespace weft
