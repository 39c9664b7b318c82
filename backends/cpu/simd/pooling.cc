#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/backends/cpu/simd/pooling.cc"
#include <hwy/foreach_target.h>
// The rest of this file is compiled once for each instruction set.
#include "weft/backends/cpu/kernels/summation.h"
#include "weft/backends/cpu/simd/simd.h"
#include "weft/backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {
namespace {

/// One window, for one vector of channels.
struct Window {
  WindowSpan rows, columns;
  int64_t channel;
  int64_t count;   ///< The channels that are left.
  int64_t result;  ///< Its offset in the pooled image.
  bool is_alone;   ///< No other window has any of its pixels.
  std::byte* excess;

  /// Calls `visit(offset in the image)` for each pixel, row by row.
  template <class Visit>
  HWY_INLINE void each(const Visit& visit) const {
    int64_t row = rows.offset + columns.offset + channel;
    for (int64_t i = 0; i < rows.count; ++i, row += rows.step) {
      for (int64_t j = 0; j < columns.count; ++j) visit(row + j * columns.step);
    }
  }

  template <class T>
  HWY_INLINE void spread(Vector<T> share, T* to, int64_t offset) const {
    is_alone ? store(share, to + offset, count) : add_vector_to(to, reinterpret_cast<T*>(excess), offset, share, count);
  }
};

template <class T, void (*pool)(const Window&, const T* x, const T* from, T* to)>
void pool_image(const ImageWindows& windows, const std::byte* x, const std::byte* from, std::byte* to,
                std::byte* excess) {
  const int64_t channels = windows.channels;
  const bool partition = windows.partition;
  int64_t pixel = 0;
  for (const WindowSpan rows : windows.rows) {
    for (const WindowSpan columns : windows.columns) {
      const auto pool_vector = [&](int64_t channel, int64_t count) __attribute__((always_inline)) {
        pool({rows, columns, channel, count, pixel + channel, partition, excess}, reinterpret_cast<const T*>(x),
             reinterpret_cast<const T*>(from), reinterpret_cast<T*>(to));
      };
      int64_t channel = 0;
      for (; channel + lanes<T> <= channels; channel += lanes<T>) pool_vector(channel, lanes<T>);
      if (channel < channels) pool_vector(channel, channels - channel);
      pixel += channels;
    }
  }
}

/// Of the pixel that wins in each channel, returns `label(offset)`. The first of equals wins, and the last NaN.
template <class T, class Label>
HWY_INLINE Vector<T> label_of_largest(const Window& window, const T* x, Vector<T> if_empty, const Label& label) {
  Vector<T> largest = splat(-infinity<T>), chosen = if_empty;
  auto is_first = hn::Eq(largest, largest);
  window.each([&](int64_t offset) {
    const Vector<T> value = load(x + offset, window.count);
    const auto wins = hn::Or(hn::Or(hn::Lt(largest, value), hn::IsNaN(value)), is_first);
    largest = hn::IfThenElse(wins, value, largest);
    chosen = hn::IfThenElse(wins, label(offset), chosen);
    is_first = hn::FirstN(Tag<T>(), 0);
  });
  return chosen;
}

template <class T>
HWY_INLINE void max(const Window& window, const T* x, const T* /*from*/, T* to) {
  Vector<T> largest = splat(-infinity<T>);
  window.each([&](int64_t offset) {
    const Vector<T> value = load(x + offset, window.count);
    largest = hn::IfThenElse(hn::Or(hn::Lt(largest, value), hn::IsNaN(value)), value, largest);
  });
  store(largest, to + window.result, window.count);
}

template <class T>
HWY_INLINE void max_select(const Window& window, const T* x, const T* from, T* to) {
  const auto value_at = [&](int64_t offset) { return load(from + offset, window.count); };
  store(label_of_largest(window, x, splat(T(0)), value_at), to + window.result, window.count);
}

template <class T>
HWY_INLINE void max_grad(const Window& window, const T* x, const T* from, T* to) {
  // Pixels are counted in integers, which the lanes hold as they are.
  const hn::RebindToSigned<Tag<T>> integers;
  auto pixel = hn::Zero(integers);
  const auto next_pixel = [&] { return pixel = hn::Add(pixel, hn::Set(integers, 1)); };
  const auto winner = hn::BitCast(
      integers, label_of_largest(window, x, splat(T(0)), [&](int64_t) { return hn::BitCast(Tag<T>(), next_pixel()); }));
  const Vector<T> dout = load(from + window.result, window.count);
  pixel = hn::Zero(integers);
  window.each([&](int64_t offset) {
    const Vector<T> share = hn::IfThenElseZero(hn::RebindMask(Tag<T>(), hn::Eq(next_pixel(), winner)), dout);
    window.spread(share, to, offset);
  });
}

template <class T>
HWY_INLINE Vector<T> divided(Vector<T> v, const Window& window) {
  return hn::Div(v, splat(static_cast<T>(window.rows.divisor * window.columns.divisor)));
}

template <class T>
HWY_INLINE void mean(const Window& window, const T* /*x*/, const T* from, T* to) {
  Vector<T> total = splat(T(0)), excess = total;
  const bool is_short = window.rows.count * window.columns.count <= short_sum;
  window.each([&](int64_t offset) {
    const Vector<T> term = load(from + offset, window.count);
    total = is_short ? hn::Add(total, term) : compensated_sum(total, excess, term);
  });
  store(divided<T>(total, window), to + window.result, window.count);
}

template <class T>
HWY_INLINE void mean_grad(const Window& window, const T* /*x*/, const T* from, T* to) {
  const Vector<T> share = divided<T>(load(from + window.result, window.count), window);
  window.each([&](int64_t offset) { window.spread(share, to, offset); });
}

template <class T>
constexpr VectorPooling pooling_loops{pool_image<T, max<T>>, pool_image<T, max_select<T>>, pool_image<T, max_grad<T>>,
                                      pool_image<T, mean<T>>, pool_image<T, mean_grad<T>>};

const VectorPooling* pooling_for(DType dtype) { return dtype == f32 ? &pooling_loops<float> : &pooling_loops<double>; }

}  // namespace
}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::cpu {

HWY_EXPORT(pooling_for);

const VectorPooling& vector_pooling(DType dtype) { return *HWY_DYNAMIC_DISPATCH(pooling_for)(dtype); }

}  // namespace weft::detail::cpu
#endif
