// Resize works one axis at a time: each element of the result is a weighted sum of its neighbours in the input.
// Their places and weights are computed in the graph, so that sizes may be named; a plan folds them to constants.
#include <cmath>

#include "weft/io/onnx/import/call.h"

namespace weft::detail::onnx {
namespace {

/// What becomes of one axis.
struct Resampling {
  int64_t axis;
  Dim length, count;
  Dim numerator, denominator;  ///< Of the scale.
  double start = 0, end = 1;   ///< The region of interest.
};

/// The numerator and the denominator of the simple fraction that rounds to this float, or else of the float itself.
std::pair<int64_t, int64_t> fraction_of(double scale) {
  require(scale > 0x1p-20 && scale < 0x1p20, "the scale {} is out of range", scale);
  for (int64_t denominator = 1;; denominator = denominator < 1024 ? denominator + 1 : 2 * denominator) {
    const double numerator = std::round(scale * static_cast<double>(denominator));
    if (static_cast<float>(numerator / static_cast<double>(denominator)) == static_cast<float>(scale)) {
      return {static_cast<int64_t>(numerator), denominator};
    }
  }
}

/// Gives all axes the smallest, or the largest, of their scales.
void keep_aspect_ratio(std::vector<Resampling>& axes, bool smallest) {
  Resampling model = axes.front();
  for (const Resampling& other : axes) {
    const int64_t excess = (other.numerator * model.denominator - model.numerator * other.denominator).value();
    if (smallest ? excess < 0 : excess > 0) model = other;
  }
  for (Resampling& axis : axes) {
    axis.numerator = model.numerator;
    axis.denominator = model.denominator;
    axis.count = (2 * axis.length * model.numerator + model.denominator) / (2 * model.denominator);
  }
}

std::vector<double> scales_of(C c) {
  if (const auto* listed = c.find<std::vector<double>>("scales")) return *listed;
  if (c.opset() < 7) return {1, 1, c.get<double>("height_scale"), c.get<double>("width_scale")};
  return c.tensor(c.opset() < 11 ? 1 : 2).to_vector<double>();
}

std::vector<Resampling> resamplings(C c, bool crops) {
  const Axes axes = c.find<Sizes>("axes") != nullptr ? c.get<Sizes>("axes") : axis_range(0, c[0].rank());
  axis_mask(axes, c[0].type());
  const Shape sizes = c.has(3) && c[3].type().count() != 0 ? c.sizes(3) : Shape();
  const std::vector<double> scales = sizes.empty() ? scales_of(c) : std::vector<double>();
  const std::vector<double> region = crops ? c.tensor(1).to_vector<double>() : std::vector<double>();
  require(sizes.size() + scales.size() == axes.size() && (!crops || region.size() == 2 * axes.size()),
          "the sizes {}, the scales {} and the region {} do not fit the axes {}", sizes, scales, region, axes);
  require(!crops || !sizes.empty(), "cropping with scales is not supported, as runtimes differ on its size");

  std::vector<Resampling> all;
  for (size_t k = 0; k < axes.size(); ++k) {
    const int64_t axis = normalize_axis(axes[k], c[0].type());
    const Dim length = c[0].dim(axis);
    if (sizes.empty()) {
      const auto [numerator, denominator] = fraction_of(scales[k]);
      const Dim count = SizeArithmetic{24}.product({length}, SizeNumber::of(scales[k])).floor();
      all.push_back({axis, length, count, numerator, denominator});
    } else {
      all.push_back(
          {axis, length, sizes[k], sizes[k], length, crops ? region[k] : 0, crops ? region[axes.size() + k] : 1});
    }
  }
  const std::string_view policy = c.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy != "stretch" && !sizes.empty()) keep_aspect_ratio(all, policy == "not_larger");
  return all;
}

class Resize {
 public:
  explicit Resize(C c)
      : c_(c),
        graph_(c.graph()),
        mode_(c.choice("mode", {"nearest", "linear", "bilinear", "cubic"})),
        coordinates_(c.opset() < 11
                         ? "asymmetric"
                         : c.choice("coordinate_transformation_mode",
                                    {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                     "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
        rounding_(c.opset() < 11
                      ? "legacy"
                      : c.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        cubic_a_(c.real("cubic_coeff_a", -0.75)),
        outside_(c.real("extrapolation_value", 0)),
        excludes_outside_(c.flag("exclude_outside")),
        antialias_(c.flag("antialias")) {}

  bool crops() const { return coordinates_ == "tf_crop_and_resize"; }

  Value operator()(V x, const std::vector<Resampling>& axes) const {
    require(is_float(x.dtype()) || mode_ == "nearest", "only the nearest mode takes {}", x.type());
    Value y = mode_ == "nearest" ? x : widened(x), inside;
    for (const Resampling& r : axes) {
      if (r.numerator == r.denominator && r.start == 0 && r.end == 1) continue;
      const Value at = coordinates(r);
      y = mode_ == "nearest" ? gather(y, clamped(nearest(at, r), r), r.axis) : blended(y, at, r);
      if (!crops()) continue;
      const Value within = along(at >= 0 && at <= r.length - 1, r.axis, x.rank());
      inside = inside.defined() ? inside && within : within;
    }
    return cast(inside.defined() ? where(inside, y, outside_) : y, x.dtype());
  }

 private:
  Value real(const Dim& size) const { return size_value(graph_, size, f64); }
  static Value clamped(V places, const Resampling& r) { return minimum(relu(cast(places, i64)), r.length - 1); }

  /// Where each element of the result lies in the input. Dividing last keeps ties exact.
  Value coordinates(const Resampling& r) const {
    const Value i = arange(graph_, r.count, f64), last = real(r.length - 1);
    const Value extent = real(r.length * r.numerator) / r.denominator;
    if (coordinates_ == "asymmetric") return i * r.denominator / r.numerator;
    if (coordinates_ == "align_corners") {
      const char* problem =
          "align_corners needs a scale that gives a whole size, as ONNX and its runtimes differ on any other";
      return c_.requiring_zero(r.length * r.numerator - r.count * r.denominator, problem, i) * last /
             max(r.count - 1, 1);
    }
    if (crops()) {
      const Value share = where(real(r.count) > 1, i / max(r.count - 1, 1), 0.5);
      return (r.start + share * (r.end - r.start)) * last;
    }
    Value centre = (i + 0.5) * r.denominator / r.numerator;
    if (coordinates_ == "tf_half_pixel_for_nn") return centre;
    if (coordinates_ == "pytorch_half_pixel") return where(real(r.count) > 1, centre - 0.5, 0);
    if (coordinates_ == "half_pixel_symmetric") return 0.5 * real(r.length) * (1 - r.count / extent) + centre - 0.5;
    return centre - 0.5;
  }

  Value nearest(V at, const Resampling& r) const {
    if (rounding_ == "legacy") return where(real(r.numerator) < r.denominator, ceil(at), floor(at));
    if (rounding_ == "round_prefer_floor") return ceil(at - 0.5);
    if (rounding_ == "round_prefer_ceil") return floor(at + 0.5);
    return rounding_ == "floor" ? floor(at) : ceil(at);
  }

  /// The weight of a neighbour at this distance.
  Value weight(V d) const { return mode_ == "cubic" ? cubic_weight(d, cubic_a_) : relu(1 - d); }

  Value blended(V x, V at, const Resampling& r) const {
    // Against aliasing, the filter is stretched by as much as the axis shrinks.
    const Dim stretch = antialias_ ? max(r.denominator, r.numerator) : 1, unit = antialias_ ? max(r.numerator, 1) : 1;
    const Dim radius = ((mode_ == "cubic" ? 2 : 1) * stretch + unit - 1) / unit;
    const Value places = unsqueeze(arange(graph_, 1 - radius, radius + 1, 1, f64), {1}) + floor(at);
    Value weights = weight(abs(places - at) * unit / stretch);
    if (excludes_outside_) weights = where(places >= 0 && places < r.length, weights, 0);
    weights = reshape(weights / sum(weights, 0), joined(weights.shape(), Shape(x.rank() - r.axis - 1, 1)));
    // A neighbour without weight must not pass on a NaN.
    return sum(where(weights == 0, 0, gather(x, clamped(places, r), r.axis)) * cast(weights, x.dtype()), r.axis);
  }

  C c_;
  Graph graph_;
  std::string_view mode_, coordinates_, rounding_;
  double cubic_a_, outside_;
  bool excludes_outside_, antialias_;
};

Value resized(C c) {
  const Resize resize(c);
  return resize(c[0], resamplings(c, resize.crops()));
}

Value sampled(C c) {
  using Options = GridSampleOptions;
  const std::string_view mode = c.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string_view padding = c.choice("padding_mode", {"zeros", "border", "reflection"});
  const Options options{mode == "nearest"         ? Options::Mode::nearest
                        : mode.ends_with("cubic") ? Options::Mode::cubic
                                                  : Options::Mode::linear,
                        padding == "zeros"    ? Options::Padding::zeros
                        : padding == "border" ? Options::Padding::border
                                              : Options::Padding::reflection,
                        c.flag("align_corners")};
  const Value x = is_float(c[0].dtype()) ? c[0] : cast(c[0], f64);
  return cast(grid_sample(x, cast(c[1], x.dtype()), options), c[0].dtype());
}

Value affine_grid(C c) {
  const Shape size = c.sizes(1);
  require(size.size() == 4 || size.size() == 5, "takes the size of images or volumes, not {}", size);
  const Shape points = sub_shape(size, 2, std::ssize(size));
  Values coordinates{ones(c.graph(), points, c[0].dtype())};
  for (int64_t axis = 0; axis < std::ssize(points); ++axis) {
    const Value steps = along(2 * arange(c.graph(), points[axis], c[0].dtype()), axis, std::ssize(points));
    const Value places = c.flag("align_corners") ? steps / max(points[axis] - 1, 1) : (steps + 1) / points[axis];
    coordinates.insert(coordinates.begin(), broadcast_to(places - 1, points));
  }
  const Value moved = matmul(flatten(stack(coordinates, -1), 0, -2), c[0], {.transpose_y = true});
  return reshape(moved, joined(joined({c[0].dim(0)}, points), {points.size()}));
}

}  // namespace

void add_resize(Converters& table) {
  table.add_composed("GridSample", sampled);
  table.add_composed("AffineGrid", affine_grid);
  table.add("Resize", resized);
  table.add("Upsample", resized);
}

}  // namespace weft::detail::onnx
