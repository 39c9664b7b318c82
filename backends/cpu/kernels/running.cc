// Kernels that walk along one axis and carry a value.
#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/kernels/along_axis.h"
#include "weft/backends/cpu/kernels/summation.h"
#include "weft/core/tensor/visit_dtype.h"
#include "weft/ops/reduce/cumulative_op.h"
#include "weft/ops/reduce/reduce_op.h"

namespace weft::detail::cpu {
namespace {

template <class T, bool largest>
void find_extremes(const AlongAxis& a, const T* x, int64_t* places) {
  for (int64_t outer = 0; outer < a.outer; ++outer) {
    for (int64_t inner = 0; inner < a.inner; ++inner) {
      const T* row = x + outer * a.length * a.inner + inner;
      int64_t best = 0;
      for (int64_t i = 1; i < a.length && !is_nan(row[best * a.inner]); ++i) {
        const T value = row[i * a.inner], record = row[best * a.inner];
        if ((largest ? record < value : value < record) || is_nan(value)) best = i;
      }
      *places++ = best;
    }
  }
}

template <bool largest>
Launch prepare_extreme(KernelSetup& setup) {
  const AlongAxis along(setup.inputs[0], setup.op.get<ArgExtreme>().axis);
  return visit_dtype(setup.inputs[0].dtype, [&]<class T>(T) -> Launch {
    if constexpr (ComplexElement<T>) {
      fail("complex numbers have no order");
    } else {
      return [along](const KernelCall& call) {
        find_extremes<T, largest>(along, call.input<T>(0), call.output<int64_t>());
      };
    }
  });
}

template <class T>
void accumulate(const AlongAxis& a, const T* x, const T* decay, T* y) {
  using Total = Wide<T>;
  for (int64_t outer = 0; outer < a.outer; ++outer) {
    for (int64_t inner = 0; inner < a.inner; ++inner) {
      int64_t at = outer * a.length * a.inner + inner;
      Total total = y[at] = x[at];
      for (int64_t i = 1; i < a.length; ++i) {
        at += a.inner;
        total = Add()(decay != nullptr ? Multiply()(Total(decay[at]), total) : total, Total(x[at]));
        y[at] = static_cast<T>(total);
      }
    }
  }
}

Launch prepare_cumsum(KernelSetup& setup) {
  const AlongAxis along(setup.inputs[0], setup.op.get<Cumsum>().axis);
  return visit_dtype(setup.inputs[0].dtype, [&]<class T>(T) -> Launch {
    return [along](const KernelCall& call) { accumulate(along, call.input<T>(0), call.input<T>(1), call.output<T>()); };
  });
}

}  // namespace

void register_running_kernels(KernelTable& kernels) {
  const std::vector<DType> real_dtypes{i8, u8, i16, i32, i64, f32, f64};
  kernels.add("argmax", name, Layout::row_major, real_dtypes, {prepare_extreme<true>});
  kernels.add("argmin", name, Layout::row_major, real_dtypes, {prepare_extreme<false>});
  kernels.add("cumsum", name, Layout::row_major, {i8, u8, i16, i32, i64, f32, f64, c64, c128}, {prepare_cumsum});
}

}  // namespace weft::detail::cpu
