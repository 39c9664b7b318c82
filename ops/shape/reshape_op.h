// Each of these ops has a second output, `xshape`, of dims [0, x dims...]. It holds no bytes, and the grad op reads it
// in place of x.
#pragma once

#include <algorithm>

#include "weft/ops/reduce/reduce_op.h"

namespace weft::detail {

inline std::vector<TensorType> with_xshape(const TensorType& x, Shape shape) {
  return {{x.dtype, std::move(shape)}, {x.dtype, joined({0}, x.shape)}};
}

/// Gives `dout` the shape that `xshape` recorded.
struct FromXshape {
  static constexpr OpTraits traits{.exact = true, .reshapes = true};

  TensorType infer(const TensorType& xshape, const TensorType& dout) const {
    require(xshape.rank() > 0 && xshape.shape[0].may_equal(0), "xshape must have dims [0, x dims...], not {}", xshape);
    TensorType dx{dout.dtype, sub_shape(xshape.shape, 1, xshape.rank())};
    require(dx.count().may_equal(dout.count()), "dout, {}, does not have the elements of {}", dout, dx);
    return dx;
  }
  Gradients gradient(const Backward& b) const { return {{}, reshaped(b.dout(), b.input(1).shape())}; }
};

struct ReshapeGrad : FromXshape {
  static constexpr auto signature = "reshape_grad(xshape: shape, dout) -> dx";
};

struct FlattenGrad : FromXshape {
  static constexpr auto signature = "flatten_grad(xshape: shape, dout) -> dx";
};

struct UnsqueezeGrad : FromXshape {
  static constexpr auto signature = "unsqueeze_grad(xshape: shape, dout) -> dx";
};

struct SqueezeGrad : FromXshape {
  static constexpr auto signature = "squeeze_grad(xshape: shape, dout) -> dx";
  Axes axes;

  void fields(Fields& f) { f("axes", axes); }
};

struct Reshape {
  static constexpr auto signature = "reshape(x) -> (y, xshape)";
  static constexpr OpTraits traits{.exact = true, .reshapes = true};
  Shape shape;

  void fields(Fields& f) { f.required("shape", shape); }
  void resolve(const TensorType& x) {
    const auto unknown = std::ranges::find(shape, Dim(-1));
    if (unknown == shape.end()) return;
    require(std::ranges::count(shape, Dim(-1)) == 1, "only one size may be -1, in {}", shape);
    const Dim known = -product(shape);
    require(known != 0 && x.count().divisible_by(known), "{} does not fit the shape {}", x, shape);
    *unknown = x.count() / known;
  }
  std::vector<TensorType> infer(const TensorType& x) const {
    require(product(shape).may_equal(x.count()), "{} does not fit the shape {}", x, shape);
    return with_xshape(x, shape);
  }
  Gradients gradient(const Backward& b) const { return {apply_op(ReshapeGrad{}, {b.output(1), b.dout()})}; }
};

/// A reshape that no plan moves later work ahead of.
struct Fence : Reshape {};

struct Flatten {
  static constexpr auto signature = "flatten(x) -> (y, xshape)";
  static constexpr OpTraits traits{.exact = true, .reshapes = true, .kernel_with_intermediate = "flatten_with_xshape"};
  int64_t start_axis = 0;
  int64_t stop_axis = -1;

  void fields(Fields& f) {
    f("start_axis", start_axis);
    f("stop_axis", stop_axis);
  }
  std::vector<TensorType> infer(const TensorType& x) const {
    const int64_t first = lenient_axis(start_axis, x), end = lenient_axis(stop_axis, x) + 1;
    require(first < end, "start_axis {} comes after stop_axis {} of {}", start_axis, stop_axis, x);
    if (x.rank() == 0) return with_xshape(x, {1});
    const Shape front = joined(sub_shape(x.shape, 0, first), {product(sub_shape(x.shape, first, end))});
    return with_xshape(x, joined(front, sub_shape(x.shape, end, x.rank())));
  }
  Gradients gradient(const Backward& b) const { return {apply_op(FlattenGrad{}, {b.output(1), b.dout()})}; }
};

struct Squeeze {
  static constexpr auto signature = "squeeze(x) -> (y, xshape)";
  static constexpr OpTraits traits{.exact = true, .reshapes = true};
  Axes axes;

  void fields(Fields& f) { f("axes", axes); }
  // The rank must not depend on real sizes, so the axes that go are fixed here.
  void resolve(const TensorType& x) {
    Axes listed;
    for (const int64_t axis : axes) listed.push_back(lenient_axis(axis, x));
    axes = axis_range(0, x.rank());
    std::erase_if(axes, [&](int64_t axis) {
      return listed.empty() ? x.shape[axis] != 1 : std::ranges::count(listed, axis) == 0 || !x.shape[axis].may_equal(1);
    });
  }
  std::vector<TensorType> infer(const TensorType& x) const {
    for (const int64_t axis : axes) require(x.dim(axis).may_equal(1), "axis {} of {} does not have size 1", axis, x);
    return with_xshape(x, Reduction{axes}.result(x, false).shape);
  }
  Gradients gradient(const Backward& b) const { return {apply_op(SqueezeGrad{{}, axes}, {b.output(1), b.dout()})}; }
};

struct Unsqueeze {
  static constexpr auto signature = "unsqueeze(x) -> (y, xshape)";
  static constexpr OpTraits traits{.exact = true, .reshapes = true};
  Axes axes;

  void fields(Fields& f) { f.required("axes", axes); }
  std::vector<TensorType> infer(const TensorType& x) const {
    const int64_t rank = x.rank() + std::ssize(axes);
    for (const int64_t axis : axes) {
      require(axis >= -rank && axis < rank, "axis {} is out of range for {} with {} more", axis, x, axes.size());
    }
    TensorType y{x.dtype, Shape(rank, 1)};
    const std::vector<bool> inserted = axis_mask(axes, y);
    auto next = x.shape.begin();
    for (int64_t axis = 0; axis < rank; ++axis) {
      if (!inserted[axis]) y.shape[axis] = *next++;
    }
    return with_xshape(x, y.shape);
  }
  Gradients gradient(const Backward& b) const { return {apply_op(UnsqueezeGrad{}, {b.output(1), b.dout()})}; }
};

}  // namespace weft::detail
