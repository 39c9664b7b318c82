// Fourier transforms and windows. ONNX keeps the parts of a complex number in a last axis.

#include <numbers>

#include "weft/io/onnx/import/call.h"
#include "weft/ops/layers/window.h"

namespace weft::detail::onnx {
namespace {

Value numbers_of(V parts) {
  require(parts.dim(-1) == 1 || parts.dim(-1) == 2, "the last axis of {} must have size 1 or 2", parts.type());
  return parts.dim(-1) == 1 ? select(parts, -1, 0) : complex(select(parts, -1, 0), select(parts, -1, 1));
}

Value parts_of_numbers(V z) { return stack({real(z), imag(z)}, -1); }

Value transformed(C c) {
  const int64_t axis =
      normalize_axis(c.has(2) ? c.tensor(2).item<int64_t>() : c.integer("axis", c.opset() < 20 ? 1 : -2), c[0].type());
  const bool is_inverse = c.flag("inverse"), is_onesided = c.flag("onesided");
  const Value x = numbers_of(c[0]);
  if (is_inverse && is_onesided)
    return unsqueeze(irfft(x, c.has(1) ? one_size(c, 1) : 2 * (x.dim(axis) - 1), axis), -1);
  Shape margins(x.rank(), 0);
  if (c.has(1)) margins[normalize_axis(axis, x.type())] = one_size(c, 1) - x.dim(axis);
  return parts_of_numbers((is_inverse ? ifft : is_onesided ? rfft : fft)(pad(x, Shape(x.rank(), 0), margins), axis));
}

Value short_time_transform(C c) {
  // PyTorch leaves out the last axis.
  const Value x = c[0].rank() == 2 ? c[0] : numbers_of(c[0]);
  const Window window{c.has(3) ? one_size(c, 3) : c.has(2) ? c[2].dim(0) : x.dim(1), one_size(c, 1).value()};
  require(window.stride > 0, "its step must be positive, not {}", window.stride);
  const Value frames = gather(x, window.places(c.graph(), x.dim(1)), 1);
  return parts_of_numbers(
      (c.flag("onesided", true) ? rfft : fft)(c.has(2) ? frames * cast(c[2], x.dtype()) : frames, -1));
}

Value cosine_window(C c, double constant, double first, double second = 0) {
  const Dim size = one_size(c, 0);
  const Value angles =
      arange(c.graph(), size, f64) * (2 * std::numbers::pi) / (c.flag("periodic", true) ? size : size - 1);
  return cast(constant - first * cos(angles) + second * cos(2 * angles), c.dtype("output_datatype", f32));
}

}  // namespace

void add_signals(Converters& table) {
  table.add_composed("DFT", transformed);
  table.add_composed("STFT", short_time_transform);
  table.add("HannWindow", [](C c) { return cosine_window(c, 0.5, 0.5); });
  table.add("BlackmanWindow", [](C c) { return cosine_window(c, 0.42, 0.5, 0.08); });
  table.add("HammingWindow", [](C c) {
    return c.opset() < 29 ? cosine_window(c, 25. / 46, 21. / 46)
                          : cosine_window(c, c.real("alpha", 0.54), c.real("beta", 0.46));
  });
}

}  // namespace weft::detail::onnx
