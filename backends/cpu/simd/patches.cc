#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/backends/cpu/simd/patches.cc"
#include <hwy/foreach_target.h>
// The rest of this file is compiled once for each instruction set.
#include "weft/backends/cpu/simd/simd.h"
#include "weft/backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {
namespace {

/// A row or a column of a patch. A rule takes the first `from` of these to the first `to`.
template <class V>
struct Line {
  V a, b, c, d;
};

struct Source {
  static constexpr int from = 4, to = 4;
  template <class V>
  static HWY_INLINE Line<V> apply(const Line<V>& x) {
    return {hn::Sub(x.a, x.c), hn::Add(x.b, x.c), hn::Sub(x.c, x.b), hn::Sub(x.d, x.b)};
  }
};

struct Weight {
  static constexpr int from = 3, to = 4;
  template <class V>
  static HWY_INLINE Line<V> apply(const Line<V>& x) {
    const V half = splat(Element<V>(0.5)), ends = hn::Add(x.a, x.c);
    return {x.a, hn::Mul(half, hn::Add(ends, x.b)), hn::Mul(half, hn::Sub(ends, x.b)), x.c};
  }
};

struct WeightGrad {
  static constexpr int from = 4, to = 3;
  template <class V>
  static HWY_INLINE Line<V> apply(const Line<V>& x) {
    const V half = splat(Element<V>(0.5)), middle = hn::Add(x.b, x.c);
    return {hn::MulAdd(half, middle, x.a), hn::Mul(half, hn::Sub(x.b, x.c)), hn::MulAdd(half, middle, x.d), x.d};
  }
};

struct Result {
  static constexpr int from = 4, to = 2;
  template <class V>
  static HWY_INLINE Line<V> apply(const Line<V>& x) {
    return {hn::Add(x.a, hn::Add(x.b, x.c)), hn::Add(x.d, hn::Sub(x.b, x.c)), x.c, x.d};
  }
};

struct ResultGrad {
  static constexpr int from = 2, to = 4;
  template <class V>
  static HWY_INLINE Line<V> apply(const Line<V>& x) {
    return {x.a, hn::Add(x.a, x.b), hn::Sub(x.a, x.b), x.b};
  }
};

/// Applies the rule along the rows and then along the columns, for one vector of channels.
template <class Rule, class T>
HWY_INLINE void transform_patch(T* to, Patch target, const T* from, Patch source) {
  using V = Vector<T>;
  const auto read = [&](int i, int j) __attribute__((always_inline)) {
    const bool is_cut_off = Rule::from == 2 && ((i == 1 && source.down == 0) || (j == 1 && source.across == 0));
    if (i >= Rule::from || j >= Rule::from || is_cut_off) return splat(T(0));
    return load(from + i * source.down + j * source.across);
  };
  const auto row = [&](int i) __attribute__((always_inline)) {
    return Rule::apply(Line<V>{read(i, 0), read(i, 1), read(i, 2), read(i, 3)});
  };
  const Line<V> a = row(0), b = row(1), c = row(2), d = row(3);
  // From the last pixel to the first, which so overwrites those that are cut off.
  const auto write_column = [&](int j, V Line<V>::*part) __attribute__((always_inline)) {
    const Line<V> y = Rule::apply(Line<V>{a.*part, b.*part, c.*part, d.*part});
    T* const top = to + j * target.across;
    if (Rule::to > 3) store(y.d, top + 3 * target.down);
    if (Rule::to > 2) store(y.c, top + 2 * target.down);
    store(y.b, top + target.down);
    store(y.a, top);
  };
  if (Rule::to > 3) write_column(3, &Line<V>::d);
  if (Rule::to > 2) write_column(2, &Line<V>::c);
  write_column(1, &Line<V>::b);
  write_column(0, &Line<V>::a);
}

template <class Rule, class T>
void transform(const PatchTransform& arguments) {
  const PatchTransform p = arguments;
  for (int64_t i = 0; i < p.patches; ++i) {
    const Patch target = p.target[i], source = p.source[i];
    T* const to = reinterpret_cast<T*>(p.to) + target.offset;
    const T* const from = reinterpret_cast<const T*>(p.from) + source.offset;
    for (int64_t channel = 0; channel < p.channels; channel += lanes<T>) {
      // The last vector overlaps the one before it, which costs much less than a part of a vector.
      const int64_t first = std::min(channel, p.channels - lanes<T>);
      transform_patch<Rule>(to + first, target, from + first, source);
    }
  }
}

template <class T>
constexpr VectorPatches patch_loops{transform<Source, T>, transform<Weight, T>, transform<WeightGrad, T>,
                                    transform<Result, T>, transform<ResultGrad, T>};

const VectorPatches* patches_for(DType dtype) { return dtype == f32 ? &patch_loops<float> : &patch_loops<double>; }

}  // namespace
}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::cpu {

HWY_EXPORT(patches_for);

const VectorPatches& vector_patches(DType dtype) { return *HWY_DYNAMIC_DISPATCH(patches_for)(dtype); }

}  // namespace weft::detail::cpu
#endif
