#include "weft/ops/builtin.h"
#include "weft/ops/linalg/fourier_op.h"

namespace weft {
namespace detail {
namespace {

struct AlongFrequencies {
  int64_t axis = -1;

  void fields(Fields& f) { f("axis", axis); }
};

struct Ifft : AlongFrequencies, Composed<Ifft> {
  static constexpr auto signature = "ifft(x) -> y";

  Value decompose(const Value& x) const { return conj(fft(conj(x), axis)) / x.dim(axis); }
};

struct Rfft : AlongFrequencies, Composed<Rfft> {
  static constexpr auto signature = "rfft(x) -> y";

  Value decompose(const Value& x) const {
    require_kind(x.type(), floats);
    return slice(fft(x, axis), 0, x.dim(axis) / 2 + 1, {axis});
  }
};

struct Irfft : AlongFrequencies, Composed<Irfft> {
  static constexpr auto signature = "irfft(x) -> y";
  Dim length;

  void fields(Fields& f) {
    f.required("length", length);
    f("axis", axis);
  }
  /// Each frequency also stands for its mirror image, unless it is its own.
  Value decompose(const Value& x) const {
    const Value rows = moved_axis(x, axis, -1), twice = 2 * arange(x.graph(), length);
    const Value all = pad(rows, Shape(x.rank(), 0), joined(Shape(x.rank() - 1, 0), {length - rows.dim(-1)}));
    const Value weighted =
        where(twice == 0 || twice == length, cast(real(all), x.dtype()), where(twice < length, 2 * all, 0));
    return moved_axis(real(ifft(weighted)), -1, axis);
  }
};

}  // namespace

void register_fourier_ops(OpRegistry& ops) { ops.add<Fft, Ifft, Rfft, Irfft>(); }

}  // namespace detail

Value fft(const Located& x, int64_t axis) { return apply_op(detail::Fft{axis}, {x}, x.where); }
Value ifft(const Located& x, int64_t axis) { return apply_op(detail::Ifft{{axis}, {}}, {x}, x.where); }
Value rfft(const Located& x, int64_t axis) { return apply_op(detail::Rfft{{axis}, {}}, {x}, x.where); }
Value irfft(const Located& x, const Dim& length, int64_t axis) {
  return apply_op(detail::Irfft{{axis}, {}, length}, {x}, x.where);
}

}  // namespace weft
