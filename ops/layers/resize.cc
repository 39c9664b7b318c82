// Each op works one axis at a time, by gathering at places that integer arithmetic gives exactly.
#include "weft/ops/layers/resize.h"

#include "weft/ops/builtin.h"
#include "weft/ops/elementwise/binary_op.h"
#include "weft/ops/shape/image_op.h"

namespace weft {

std::span<const std::string_view> names_of(Interpolation /*mode*/) {
  static constexpr std::array<std::string_view, 2> names{"nearest", "bilinear"};
  return names;
}

namespace detail {
namespace {

struct Resizing {
  Shape size;

  void resolve() {
    if (size.size() == 1) size = Shape(2, size[0]);
  }
  TensorType infer(const TensorType& x) const {
    require_kind(x, floats);
    const auto [n, c, h, w] = image_dims(x, DataFormat::nchw);
    require(size.size() == 2, "the size must be a height and a width, not {}", size);
    require(min(h, w).may_reach(1), "the images of {} are empty", x);
    return image_like(x, DataFormat::nchw, {n, c, size[0], size[1]});
  }
};

/// `factors` with axes appended, so that its last axis meets `axis` (-1 or -2) of an image.
Value facing(const Value& factors, int64_t axis) { return axis == -1 ? factors : unsqueeze(factors, {-1}); }

struct AdaptiveAvgPool2d : Resizing {
  static constexpr auto signature = "adaptive_avg_pool2d(x) -> y";

  void fields(Fields& f) { f.required("output_size", size); }
  Value decompose(const Value& x) const { return pooled(pooled(x, -1, size[1]), -2, size[0]); }

  static Value pooled(const Value& x, int64_t axis, const Dim& count) {
    if (count == 1) return mean(x, axis, true);
    const Dim length = x.dim(axis), divisor = max(count, 1);
    const Value window = unsqueeze(arange(x.graph(), count), {1});
    const Value starts = floor_divide(window * length, divisor), ends = -floor_divide((-1 - window) * length, divisor);
    const Value places = starts + arange(x.graph(), (length - 1) / divisor + 2);
    const Value elements = where(facing(places < ends, axis), gather(x, minimum(places, length - 1), axis), 0);
    return sum(elements / facing(cast(ends - starts, x.dtype()), axis), axis);
  }
};

struct Interpolate : Resizing {
  static constexpr auto signature = "interpolate(x) -> y";
  InterpolateOptions options;

  void fields(Fields& f) {
    f.required("size", size);
    f("mode", options.mode);
    f("align_corners", options.align_corners);
  }
  TensorType infer(const TensorType& x) const {
    require(x.rank() == 4, "takes a batch of images, not {}", x);
    require(options.mode == Interpolation::bilinear || !options.align_corners, "align_corners needs the bilinear mode");
    return Resizing::infer(x);
  }
  Value decompose(const Value& x) const { return resampled(resampled(x, -1, size[1]), -2, size[0]); }

  Value resampled(const Value& x, int64_t axis, const Dim& count) const {
    const Dim length = x.dim(axis);
    const Value place = arange(x.graph(), count);
    if (options.mode == Interpolation::nearest) return gather(x, floor_divide(place * length, count), axis);
    const Value numerator = options.align_corners ? place * (length - 1) : relu((2 * place + 1) * length - count);
    const Dim denominator = options.align_corners ? max(count - 1, 1) : 2 * count;
    const Value below = floor_divide(numerator, denominator), above = minimum(below + 1, length - 1);
    const Value share = facing(cast(numerator - below * denominator, x.dtype()) / denominator, axis);
    // A neighbour with no share must not pass on its NaN or infinity.
    const Value first = gather(x, below, axis);
    return where(share == 0, first, (1 - share) * first + share * gather(x, above, axis));
  }
};

}  // namespace

void register_resize_ops(OpRegistry& ops) { ops.add<AdaptiveAvgPool2d, Interpolate>(); }

}  // namespace detail

Value adaptive_avg_pool2d(const Located& x, const Shape& output_size) {
  return apply_op(detail::AdaptiveAvgPool2d{{output_size}}, {x}, x.where);
}

Value interpolate(const Located& x, const Shape& size, InterpolateOptions options) {
  return apply_op(detail::Interpolate{{size}, options}, {x}, x.where);
}

}  // namespace weft
