#include <cmath>

#include "weft/ops/builtin.h"
#include "weft/ops/reduce/cumulative_op.h"

namespace weft {
namespace detail {
namespace {

/// Moves each element one place along the axis, and puts `first` in the place that is left.
Value delayed(const Value& x, int64_t axis, int first) {
  Shape margin = x.shape();
  margin[normalize_axis(axis, x.type())] = 1;
  const Value longer = concat({full(x.graph(), margin, first, x.dtype()), x}, axis);
  return reshaped(slice(longer, 0, x.dim(axis), {.axis = axis}), x.shape());
}

Value product_of_earlier(const Value& rows) {
  return apply_op(Cumsum{-1}, {delayed(zeros_like(rows), -1, 1), delayed(rows, -1, 1)});
}

struct Cumprod : Composed<Cumprod> {
  static constexpr auto signature = "cumprod(x) -> y";
  int64_t axis = 0;

  void fields(Fields& f) { f.required("axis", axis); }
  Value decompose(const Value& x) const {
    if (x.rank() == 0) return apply_op(Cumsum{axis}, {x});
    return apply_op(Cumsum{axis}, {where(delayed(zeros(x.graph(), x.shape(), boolean), axis, 1), x, 0), x});
  }
};

struct LogCumSumExp {
  static constexpr auto signature = "logcumsumexp(x) -> y";
  int64_t axis = 0;

  void fields(Fields& f) { f.required("axis", axis); }
  TensorType infer(const TensorType& x) const {
    require_kind(x, floats);
    normalize_axis(axis, x);
    return x;
  }
  Gradients gradient(const Backward& b) const {
    if (is_half(b.input().dtype())) return {};
    const auto share = [](const Value& part, const Value& whole) {
      return where(part == -INFINITY, 0, exp(part - whole));
    };
    const Value y = flip(b.output(), {axis}), later = flip(b.dout(), {axis});
    const Value decay = where(delayed(ones(y.graph(), y.shape(), boolean), axis, 0), share(y, delayed(y, axis, 0)), 0);
    return {share(b.input(), b.output()) * flip(apply_op(Cumsum{axis}, {later, decay}), {axis})};
  }
  /// A running sum in units of the largest element so far.
  Value decompose(const Value& x) const {
    if (!x.dim(axis).is_constant()) return {};
    Value largest = stop_gradient(x);
    for (int64_t reach = 1; reach < x.dim(axis).value(); reach *= 2) {
      const Value earlier = concat({slice(largest, 0, reach, {axis}), slice(largest, 0, -reach, {axis})}, axis);
      largest = maximum(largest, earlier);
    }
    const auto scaled = [&](const Value& y) { return where(y == largest && !isfinite(y), 1, exp(y - largest)); };
    return largest + log(apply_op(Cumsum{axis}, {scaled(x), scaled(delayed(largest, axis, 0))}));
  }
  Values batch(const Batch& b) const { return b.along(*this); }
};

}  // namespace

Value product_of_others(const Value& rows) {
  return product_of_earlier(rows) * flip(product_of_earlier(flip(rows, {-1})), {-1});
}

TensorType Cumsum::infer(const TensorType& x, const TensorType* decay) const {
  require_kind(x, numbers);
  require_type("decay", decay, x);
  lenient_axis(axis, x);
  return x;
}

Gradients Cumsum::gradient(const Backward& b) const {
  const Value& decay = b.input(1);
  if (b.dout().rank() == 0) return {b.dout(), zeros_like(b.dout())};
  const Value reversed_decay = decay.defined() ? delayed(flip(conj(decay), {axis}), axis, 0) : Value();
  const Value dx = flip(apply_op(*this, {flip(b.dout(), {axis}), reversed_decay}), {axis});
  return {dx, b.wants(1) ? dx * conj(delayed(b.output(), axis, 0)) : Value()};
}

void register_cumulative_ops(OpRegistry& ops) { ops.add<Cumsum, Cumprod, LogCumSumExp>(); }

}  // namespace detail

Value cumsum(const Located& x, int64_t axis) { return apply_op(detail::Cumsum{axis}, {detail::countable(x)}, x.where); }

Value cumprod(const Located& x, int64_t axis) {
  return apply_op(detail::Cumprod{{}, axis}, {detail::countable(x)}, x.where);
}
Value logcumsumexp(const Located& x, int64_t axis) { return apply_op(detail::LogCumSumExp{axis}, {x}, x.where); }

}  // namespace weft
