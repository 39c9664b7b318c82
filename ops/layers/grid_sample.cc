#include "weft/ops/builtin.h"

namespace weft {
namespace detail {
namespace {

struct GridSample : GridSampleOptions, Composed<GridSample> {
  static constexpr auto signature = "grid_sample(x, grid) -> y";

  /// The pixels that each point reads, as [batch, taps, points].
  struct Taps {
    Value places, weights, is_outside;
  };

  void fields(Fields& f) {
    f("mode", mode);
    f("padding_mode", padding_mode);
    f("align_corners", align_corners);
  }

  Taps taps_along(const Value& t, const Dim& size) const {
    Value at = align_corners ? (t + 1) / 2 * (size - 1) : ((t + 1) * size - 1) / 2;
    if (padding_mode != Padding::reflection) at = clip(at, -3, size + 2);
    const int64_t reach = mode == Mode::cubic ? 2 : 1;
    const Value steps = unsqueeze(arange(t.graph(), 1 - reach, reach + 1, 1, t.dtype()), 1);
    Value pixels = mode == Mode::nearest ? round(at) : floor(at) + steps;
    const Value distance = mode == Mode::nearest ? 0 * at : where(steps > 0, pixels - at, at - pixels);
    const Value is_outside =
        padding_mode == Padding::zeros ? pixels < 0 || pixels >= size : zeros(t.graph(), pixels.shape(), boolean);
    if (padding_mode == Padding::reflection) {
      pixels = remainder(pixels, max(2 * size - (align_corners ? 2 : 0), 1));
      pixels = minimum(pixels, 2 * size - (align_corners ? 2 : 1) - pixels);
    }
    return {clip(cast(pixels, i64), 0, size - 1), mode == Mode::cubic ? cubic_weight(distance, -0.75) : 1 - distance,
            is_outside};
  }

  Value decompose(const Value& x, const Value& grid) const {
    require_kind(x.type(), floats);
    const int64_t axes = x.rank() - 2;
    require(axes > 0 && grid.rank() == x.rank() && grid.dim(-1).may_equal(axes) && grid.dim(0).may_equal(x.dim(0)),
            "the grid {} does not fit {}", grid.type(), x.type());
    const Value points = unsqueeze(flatten(grid, 1, -2), 1);
    Taps all = taps_along(select(points, -1, axes - 1), x.dim(2));
    for (int64_t axis = 1; axis < axes; ++axis) {
      const Taps next = taps_along(select(points, -1, axes - 1 - axis), x.dim(2 + axis));
      all = {flatten(unsqueeze(all.places, 2) * x.dim(2 + axis) + unsqueeze(next.places, 1), 1, 2),
             flatten(unsqueeze(all.weights, 2) * unsqueeze(next.weights, 1), 1, 2),
             flatten(unsqueeze(all.is_outside, 2) || unsqueeze(next.is_outside, 1), 1, 2)};
    }
    const Shape each{x.dim(0), x.dim(1), all.places.dim(1), points.dim(2)};
    const Value pixels = take_along_axis(flatten(x, 2), flatten(broadcast_to(unsqueeze(all.places, 1), each), 2), 2);
    const Value terms = where(unsqueeze(all.is_outside, 1), 0, reshape(pixels, each)) * unsqueeze(all.weights, 1);
    return reshape(sum(terms, 2), joined({x.dim(0), x.dim(1)}, sub_shape(grid.shape(), 1, axes + 1)));
  }
};

}  // namespace

Value cubic_weight(const Value& d, double a) {
  return where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, where(d < 2, a * (((d - 5) * d + 8) * d - 4), 0));
}

void register_grid_sample_ops(OpRegistry& ops) { ops.add<GridSample>(); }

}  // namespace detail

std::span<const std::string_view> names_of(GridSampleOptions::Mode /*mode*/) {
  static constexpr std::array<std::string_view, 3> names{"linear", "nearest", "cubic"};
  return names;
}

std::span<const std::string_view> names_of(GridSampleOptions::Padding /*padding*/) {
  static constexpr std::array<std::string_view, 3> names{"zeros", "border", "reflection"};
  return names;
}

Value grid_sample(const Operand& x, const Operand& grid, GridSampleOptions options) {
  return apply_to_operands(detail::GridSample{options, {}}, {x, grid});
}

}  // namespace weft
