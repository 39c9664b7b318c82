// Adam's update in one pass over memory.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/backends/cpu/kernels/adam.cc"
#include <hwy/foreach_target.h>
// The rest of this file is compiled once for each instruction set.
#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/parallel.h"
#include "weft/backends/cpu/simd/vector-inl.h"
#include "weft/ops/layers/adam.h"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {
namespace {

/// A moment whose gradient stays 0 decays into the denormals, and rounding then keeps it there for ever.
template <class V, class T = Element<V>>
HWY_INLINE V without_denormals(V x) {
  return hn::IfThenZeroElse(hn::Lt(hn::Abs(x), splat(std::numeric_limits<T>::min())), x);
}

template <class T>
void update(const AdamStep& step, const KernelCall& call, Range range) {
  const T *weight = call.input<T>(0), *mean = call.input<T>(1), *square = call.input<T>(2);
  const T* gradient = call.input<T>(3);
  T *next_weight = call.output<T>(0), *next_mean = call.output<T>(1), *next_square = call.output<T>(2);
  const Vector<T> step_size = splat(*call.input<T>(4)), correction = splat(*call.input<T>(5));
  const Vector<T> keep1 = splat(T(step.beta1)), take1 = splat(T(1 - step.beta1)), epsilon = splat(T(step.epsilon));
  const Vector<T> keep2 = splat(T(step.beta2)), take2 = splat(T(1 - step.beta2));
  const auto update_vector = [&](int64_t i, int64_t count) __attribute__((always_inline)) {
    const Vector<T> w = load(weight + i, count), g = load(gradient + i, count);
    const Vector<T> m = hn::MulAdd(keep1, load(mean + i, count), hn::Mul(take1, g));
    const Vector<T> v = hn::MulAdd(keep2, load(square + i, count), hn::Mul(hn::Mul(take2, g), g));
    const Vector<T> change = hn::Div(hn::Mul(step_size, m), hn::MulAdd(hn::Sqrt(v), correction, epsilon));
    store(hn::Sub(w, change), next_weight + i, count);
    store(without_denormals(m), next_mean + i, count);
    store(without_denormals(v), next_square + i, count);
  };
  int64_t i = range.begin;
  for (; i + lanes<T> <= range.end; i += lanes<T>) update_vector(i, lanes<T>);
  if (i < range.end) update_vector(i, range.end - i);
}

auto update_for(DType dtype) { return dtype == f32 ? update<float> : update<double>; }

}  // namespace
}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::cpu {
namespace {

HWY_EXPORT(update_for);

constexpr double work_per_element = 6;

Launch prepare_adam(KernelSetup& setup) {
  const int64_t count = setup.inputs[0].count();
  const Team team(setup.threads, work_per_element * static_cast<double>(count), count);
  const auto update = HWY_DYNAMIC_DISPATCH(update_for)(setup.inputs[0].dtype);
  return [=, step = setup.op.get<AdamStep>()](const KernelCall& call) {
    team.run([&](int task) { update(step, call, team.share(task, count)); });
  };
}

}  // namespace

void register_adam_kernel(KernelTable& kernels) {
  kernels.add("adam_step", name, Layout::row_major, vector_dtypes(),
              {prepare_adam, {}, {.may_overwrite = may_always_overwrite}});
}

}  // namespace weft::detail::cpu
#endif
