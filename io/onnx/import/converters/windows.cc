// Convolutions and pooling. Weft's ops slide over two axes with equal padding on both sides; the rest is composed.

#include <algorithm>
#include <limits>

#include "weft/autograd/grad.h"
#include "weft/io/onnx/import/call.h"
#include "weft/ops/layers/window.h"

namespace weft::detail::onnx {
namespace {

std::string_view auto_pad(C c) { return c.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}); }

/// Shares out padding between the two ends.
void spread(Window& window, const Dim& total, bool more_after) {
  window.before = more_after ? total / 2 : total - total / 2;
  window.after = total - window.before;
}

/// The windows with the padding that is listed.
Windows listed_windows(C c, const Shape& kernel) {
  const size_t count = kernel.size();
  require(count > 0 && c[0].rank() == std::ssize(kernel) + 2, "a kernel of {} does not fit {}", kernel, c[0].type());
  const Sizes strides = c.per_axis("strides", count, 1), dilations = c.per_axis("dilations", count, 1);
  const Sizes pads = c.per_axis("pads", 2 * count, 0);
  Windows windows;
  for (size_t k = 0; k < count; ++k) {
    require(std::min(strides[k], dilations[k]) > 0 && kernel[k].may_reach(1) && Dim(max_elements).may_reach(kernel[k]),
            "the kernel {}, the strides {} and the dilations {} must be positive", kernel, strides, dilations);
    windows.push_back({kernel[k], strides[k], dilations[k], pads[k], pads[count + k]});
  }
  return windows;
}

Windows windows_of(C c, const Shape& kernel) {
  Windows windows = listed_windows(c, kernel);
  for (int64_t k = 0; auto_pad(c).starts_with("SAME") && k < std::ssize(windows); ++k) {
    Window& window = windows[k];
    const Dim length = c[0].dim(2 + k), last = (length - 1) / window.stride;
    spread(window, max(last * window.stride + window.reach() - length, 0), auto_pad(c) == "SAME_UPPER");
  }
  return windows;
}

Shape kernel_of_weight(C c) {
  c.ignore("kernel_shape");
  require(c[1].rank() > 2, "the weight must be [channels, channels, kernel...], not {}", c[1].type());
  return sub_shape(c[1].shape(), 2, c[1].rank());
}

Value convolution(C c) {
  return convolved(c[0], c[1], c.optional(2), windows_of(c, kernel_of_weight(c)), c.integer("group", 1));
}

/// A product of each window's elements with each group's weights.
Value integer_convolution(C c) {
  const Windows windows = windows_of(c, kernel_of_weight(c));
  const int64_t groups = c.integer("group", 1), axes = std::ssize(windows);
  require(groups > 0 && c[0].dim(1).may_equal(c[1].dim(1) * groups), "the weight {} does not fit {} in {} groups",
          c[1].type(), c[0].type(), groups);
  Value x = padded(centred_integers(c[0], c.optional(2)), windows);
  Axes order{0, 1};
  Shape result{x.dim(0), c[1].dim(0)};
  for (int64_t k = 0; k < axes; ++k) {
    x = gather(x, windows[k].places(x.graph(), c[0].dim(2 + k)), 2 + 2 * k);
    order.insert(order.begin() + 2 + k, 3 + 2 * k);
    order.push_back(2 + 2 * k);
    result.push_back(x.dim(2 + 2 * k));
  }
  const Value weight = centred_integers(c[1], c.has(3) ? along(c[3], 0, c[1].rank()) : Value());
  const Value rows = reshape(weight, {groups, weight.dim(0) / groups, -1});
  const Value columns =
      reshape(transpose(x, order), {x.dim(0), groups, rows.dim(2), product(sub_shape(result, 2, 2 + axes))});
  return reshape(transpose(integer_product(transpose(columns), transpose(rows))), result);
}

Value transposed_convolution(C c) {
  V x = c[0], weight = c[1];
  Windows windows = listed_windows(c, kernel_of_weight(c));
  const int64_t groups = c.integer("group", 1);
  const Sizes extra = c.per_axis("output_padding", windows.size(), 0),
              wanted = c.per_axis("output_shape", windows.size(), -1);
  Shape whole{x.dim(0), weight.dim(1) * groups}, before(2, 0), after(2, 0);
  for (int64_t k = 0; k < std::ssize(windows); ++k) {
    Window& window = windows[k];
    const Dim reach = whole.emplace_back((x.dim(2 + k) - 1) * window.stride + window.reach());
    if (auto_pad(c).starts_with("SAME") || wanted[k] >= 0) {
      const Dim total = reach + extra[k] - (wanted[k] >= 0 ? wanted[k] : x.dim(2 + k) * window.stride);
      spread(window, max(total, 0), auto_pad(c) == "SAME_UPPER");
      window.after = total - window.before;
    }
    before.push_back(-window.before);
    after.push_back(extra[k] - window.after);
  }

  const bool is_plain = before == after && std::ranges::all_of(windows, is_even);
  if (windows.size() <= 2 && is_plain) {
    const FlatWindows plane(windows);
    return plane.result(conv2d_transpose(plane.image(x), plane.image(weight), c.optional(2),
                                         {plane.stride(), plane.padding(), 0, plane.dilation(), groups}));
  }
  // By definition it is the gradient of a convolution's input.
  const Value input = zeros(c.graph(), whole, x.dtype());
  const Value y = pad(grad(convolved(input, weight, {}, unpadded(windows), groups), input, x), before, after);
  return c.has(2) ? y + along(c[2], 1, y.rank()) : y;
}

class Pool {
 public:
  explicit Pool(C c)
      : listed_(windows_of(c, shape_of(c.get<Sizes>("kernel_shape")))),
        windows_(listed_),
        ceil_mode_(c.flag("ceil_mode")),
        x_(c[0]) {
    for (int64_t k = 0; ceil_mode_ && k < std::ssize(windows_); ++k)
      windows_[k] = listed_[k].overhanging(x_.dim(2 + k));
  }

  Value largest() const {
    if (is_plane()) {
      const FlatWindows plane(listed_);
      return plane.result(
          max_pool2d(plane.image(x_), plane.size(), {plane.stride(), plane.padding(), plane.dilation(), ceil_mode_}));
    }
    const Value x =
        padded(is_float(x_.dtype()) ? x_ : cast(x_, f32), windows_, -std::numeric_limits<double>::infinity());
    if (windows_.size() > 2) return cast(reduced(x, [](V all, int64_t axis) { return max(all, axis); }), x_.dtype());
    const FlatWindows plane(windows_);
    return cast(plane.result(max_pool2d(plane.image(x), plane.size(), {plane.stride(), 0, plane.dilation()})),
                x_.dtype());
  }

  Value average(bool counts_padding) const {
    if (is_plane() && std::ranges::all_of(listed_, [](const Window& window) { return window.dilation == 1; })) {
      const FlatWindows plane(listed_);
      return plane.result(
          avg_pool2d(plane.image(x_), plane.size(), {plane.stride(), plane.padding(), ceil_mode_, counts_padding}));
    }
    Value y = reduced(padded(x_, windows_), [](V all, int64_t axis) { return sum(all, axis); });
    for (int64_t k = 0; k < std::ssize(windows_); ++k) {
      const Dim length = x_.dim(2 + k), first = listed_[k].before, end = first + length;
      const Value counted = counts_padding ? windows_[k].covered(y.graph(), length, 0, end + listed_[k].after)
                                           : windows_[k].covered(y.graph(), length, first, end);
      y /= along(cast(counted, y.dtype()), 2 + k, y.rank());
    }
    return y;
  }

  /// The norm of a window is that of the norms of its rows.
  Value norm(int64_t p) const {
    return reduced(padded(x_, windows_), [&](V all, int64_t axis) { return lp_norm(all, p, {axis}, false); });
  }

 private:
  bool is_plane() const {
    const auto fits = [](const Window& window) {
      return is_even(window) && window.before.value() <= window.size.value() / 2;
    };
    return is_float(x_.dtype()) && listed_.size() <= 2 && std::ranges::all_of(listed_, fits);
  }

  Value reduced(Value x, const std::function<Value(V, int64_t axis)>& reduce) const {
    for (int64_t k = 0; k < std::ssize(windows_); ++k) {
      x = reduce(gather(x, windows_[k].places(x.graph(), x_.dim(2 + k)), 2 + k), 3 + k);
    }
    return x;
  }

  Windows listed_, windows_;
  bool ceil_mode_;
  Value x_;
};

}  // namespace

void add_windows(Converters& table) {
  table.add("Conv", convolution);
  table.add("ConvInteger", integer_convolution);
  table.add_composed("ConvTranspose", transposed_convolution);
  table.add_composed("AveragePool", [](C c) { return Pool(c).average(c.flag("count_include_pad")); });
  table.add("MaxPool", [](C c) {
    c.ignore("storage_order");  // It concerns the second output.
    return Pool(c).largest();
  });
  table.add_composed("LpPool", [](C c) { return Pool(c).norm(c.integer("p", 2)); });
}

}  // namespace weft::detail::onnx
