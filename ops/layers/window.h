#pragma once

#include "weft/ops/rules.h"

namespace weft::detail {

/// How a kernel slides along one axis.
struct Window {
  Dim size = 1;
  int64_t stride = 1, dilation = 1;
  Dim before = 0, after = 0;  ///< The padding.

  /// The distance from its first element to just past its last.
  Dim reach() const { return (size - 1) * dilation + 1; }
  /// At how many places it fits into the padded axis.
  Dim count(const Dim& length) const { return (before + length + after - reach()) / stride + 1; }

  /// The window with padding added at the end, for a last place at which it hangs over the edge: `ceil_mode`.
  Window overhanging(const Dim& length) const {
    const Dim last = min(before + length + after - reach() + stride - 1, before + length - 1) / stride;
    return {size, stride, dilation, before, max(last * stride + reach() - before - length, 0)};
  }

  /// Where its elements lie on the padded axis, as i64[count, size].
  Value places(const Graph& graph, const Dim& length) const {
    return unsqueeze(arange(graph, count(length)) * stride, {1}) + arange(graph, size) * dilation;
  }

  /// At each place, how many of its elements lie in [first, end) of the padded axis.
  Value covered(const Graph& graph, const Dim& length, const Dim& first, const Dim& end) const {
    const Value at = places(graph, length);
    return sum(cast(at >= first && at < end, i64), 1);
  }
};

using Windows = std::vector<Window>;

/// x with the windows' padding on its last axes.
inline Value padded(const Value& x, const Windows& windows, const Scalar& value = 0) {
  Shape before(x.rank() - windows.size(), 0), after = before;
  for (const Window& window : windows) {
    before.push_back(window.before);
    after.push_back(window.after);
  }
  return before == after && before == Shape(x.rank(), 0) ? x : pad(x, before, after, {.value = value});
}

inline bool is_even(const Window& window) {
  return window.before == window.after && window.before.is_constant() && window.before.value() >= 0;
}

inline Windows unpadded(Windows windows) {
  for (Window& window : windows) window.before = window.after = 0;
  return windows;
}

/// One or two even windows as Weft's ops take them. A line is an image that is one pixel high.
struct FlatWindows {
  explicit FlatWindows(const Windows& windows)
      : is_line(windows.size() == 1), down(is_line ? Window() : windows[0]), across(windows.back()) {}

  HeightWidth size() const { return {down.size.value(), across.size.value()}; }
  HeightWidth stride() const { return {down.stride, across.stride}; }
  HeightWidth dilation() const { return {down.dilation, across.dilation}; }
  HeightWidth padding() const { return {down.before.value(), across.before.value()}; }
  Value image(const Value& x) const { return is_line ? unsqueeze(x, {2}) : x; }
  Value result(const Value& y) const { return is_line ? squeeze(y, {2}) : y; }

  bool is_line;
  Window down, across;
};

/// A convolution over any number of axes, with any padding.
Value convolved(const Value& x, const Value& weight, const Value& bias, const Windows& windows, int64_t groups);

}  // namespace weft::detail
