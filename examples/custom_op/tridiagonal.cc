#include "tridiagonal.h"

namespace example {
namespace {

using namespace weft;

struct TridiagonalSolve {
  static constexpr auto signature = "tridiagonal_solve(lower, diagonal, upper, rhs) -> x";

  TensorType infer(const TensorType& lower, const TensorType& diagonal, const TensorType& upper,
                   const TensorType& rhs) const {
    require(is_float(rhs.dtype) && rhs.rank() == 1, "rhs must be a vector of floats, not {}", rhs);
    const Dim& n = rhs.dim(0);
    const auto fits = [&](const TensorType& band, const Dim& length) {
      return band.dtype == rhs.dtype && band.rank() == 1 && band.dim(0).may_equal(length);
    };
    require(fits(lower, n - 1) && fits(diagonal, n) && fits(upper, n - 1), "the bands {}, {} and {} do not fit {}",
            lower, diagonal, upper, rhs);
    return rhs;
  }

  // The rule solves the transposed system with the op itself, so every higher derivative follows.
  Gradients gradient(const Backward& b) const {
    const Value &x = b.output(), adjoint = tridiagonal_solve(b.input(2), b.input(1), b.input(0), b.dout());
    const Dim n = x.dim(0);
    return {-slice(adjoint, 1, n) * slice(x, 0, -1), -adjoint * x, -slice(adjoint, 0, -1) * slice(x, 1, n), adjoint};
  }
};

/// The Thomas algorithm.
template <class T>
Launch prepare(KernelSetup& setup) {
  const int64_t n = setup.outputs[0].count();
  setup.scratch_bytes = n * static_cast<int64_t>(sizeof(T));
  return [n](const KernelCall& call) {
    const T *lower = call.input<T>(0), *diagonal = call.input<T>(1), *upper = call.input<T>(2), *rhs = call.input<T>(3);
    T *x = call.output<T>(), *ratio = call.scratch<T>();
    for (int64_t i = 0; i < n; ++i) {
      const T pivot = i == 0 ? diagonal[0] : diagonal[i] - lower[i - 1] * ratio[i - 1];
      require(pivot != 0, "the pivot of row {} is 0", i);
      x[i] = (i == 0 ? rhs[0] : rhs[i] - lower[i - 1] * x[i - 1]) / pivot;
      if (i + 1 < n) ratio[i] = upper[i] / pivot;
    }
    for (int64_t i = n - 2; i >= 0; --i) x[i] -= ratio[i] * x[i + 1];
  };
}

}  // namespace

Value tridiagonal_solve(const Operand& lower, const Operand& diagonal, const Operand& upper, const Operand& rhs) {
  return apply_to_operands(TridiagonalSolve{}, {lower, diagonal, upper, rhs});
}

void register_tridiagonal_kernels(KernelRegistry& kernels) {
  kernels.add("tridiagonal_solve", Backend::cpu, Layout::row_major, {f32}, {prepare<float>});
  kernels.add("tridiagonal_solve", Backend::cpu, Layout::row_major, {f64}, {prepare<double>});
}

}  // namespace example
