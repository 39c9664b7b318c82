// Eigen's decompositions are slow to compile, so single precision shares those of double precision.
#include "weft/ops/linalg/solve.h"

#include <Eigen/Cholesky>
#include <Eigen/LU>

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/parallel.h"
#include "weft/core/tensor/strides.h"

namespace weft::detail::cpu {
namespace {

template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;

/// Each method works in scratch memory. `factor` replaces `a` with its factors, and returns what is wrong with it, or
/// null. `apply` then turns the right-hand side into the result.
template <class T>
using InPlace = Eigen::Ref<Matrix<T>>;

template <class T>
struct ByLu {
  std::optional<Eigen::PartialPivLU<InPlace<T>>> lu;  // It is made once, as it allocates its permutation.

  const char* factor(InPlace<T> a) {
    lu ? void(lu->compute(a)) : void(lu.emplace(a));
    return (a.diagonal().array() == T(0)).any() ? "is singular" : nullptr;
  }
  void apply(const Op& /*op*/, InPlace<T> a, InPlace<T> x, InPlace<T> spare) const {
    spare = x;
    x.noalias() = lu->permutationP() * spare;
    a.template triangularView<Eigen::UnitLower>().solveInPlace(x);
    a.template triangularView<Eigen::Upper>().solveInPlace(x);
  }
};

template <class T>
struct BySubstitution {
  const char* factor(const InPlace<T>& /*a*/) { return nullptr; }
  void apply(const Op& op, InPlace<T> a, const InPlace<T>& x, const InPlace<T>& /*spare*/) const {
    op.get<TriangularSolveOptions>().upper ? a.template triangularView<Eigen::Upper>().solveInPlace(x)
                                           : a.template triangularView<Eigen::Lower>().solveInPlace(x);
  }
};

template <class T>
struct ByCholesky {
  const char* factor(InPlace<T> a) {
    for (int64_t j = 0; j < a.cols(); ++j) {
      for (int64_t i = j; i < a.rows(); ++i) a(i, j) = 0.5 * a(i, j) + 0.5 * Eigen::numext::conj(a(j, i));
    }
    const Eigen::LLT<InPlace<T>> llt(a);
    return llt.info() != Eigen::Success || a.diagonal().hasNaN() ? "is not positive definite" : nullptr;
  }
  void apply(const Op& /*op*/, InPlace<T> a, InPlace<T> x, const InPlace<T>& /*spare*/) const {
    x = a.template triangularView<Eigen::Lower>();
  }
};

/// Where the matrices of an operand lie, for each place in the result's batch.
class MatrixBatch {
 public:
  MatrixBatch(const Array& operand, const Sizes& result)
      : sizes_(result), strides_(broadcast_strides(operand.sizes, operand.strides, std::ssize(result))) {}

  int64_t offset(int64_t place) const { return offset_at(place, sizes_, strides_, std::ssize(sizes_) - 2); }

  template <class Stored, class T>
  void load(const Stored* elements, int64_t place, Eigen::Map<Matrix<T>> matrix) const {
    const Stored* first = elements + offset(place);
    for (int64_t j = 0; j < matrix.cols(); ++j) {
      for (int64_t i = 0; i < matrix.rows(); ++i) matrix(i, j) = first[i * strides_.end()[-2] + j * strides_.back()];
    }
  }

 private:
  Sizes sizes_;
  Strides strides_;
};

template <class Stored, class T, template <class> class Solver>
Launch prepare(KernelSetup& setup) {
  const Sizes& sizes = setup.outputs[0].sizes;
  const int64_t size = sizes.end()[-2], columns = sizes.back(), count = setup.outputs[0].count() / (size * columns);
  const Team team(setup.threads, static_cast<double>(count * size * size) * static_cast<double>(size + columns), count);
  const MatrixBatch a(setup.inputs[0], sizes), b(setup.inputs.back(), sizes);
  const int64_t task_elements = size * (size + 2 * columns);
  setup.scratch_bytes = team.tasks() * task_elements * int64_t{sizeof(T)};
  return [=, solvers = std::make_shared<std::vector<Solver<T>>>(team.tasks()), &op = setup.op,
          has_b = setup.inputs.size() > 1](const KernelCall& call) {
    team.run([&](int task) {
      Solver<T>& solver = (*solvers)[task];
      T* memory = call.scratch<T>() + task * task_elements;
      Eigen::Map<Matrix<T>> factors(memory, size, size), result(memory + size * size, size, columns),
          spare(memory + size * (size + columns), size, columns);
      const Range range = team.share(task, count);
      for (int64_t place = range.begin; place < range.end; ++place) {
        if (place == range.begin || a.offset(place) != a.offset(place - 1)) {
          a.load(call.input<Stored>(0), place, factors);
          if (const char* problem = solver.factor(factors)) {
            throw NumericalError(
                message("{} {}", count > 1 ? message("matrix {} of the batch", place) : "the matrix", problem));
          }
        }
        if (has_b) b.load(call.input<Stored>(1), place, result);
        solver.apply(op, factors, result, spare);
        Stored* x = call.output<Stored>() + place * size * columns;
        for (int64_t i = 0; i < size; ++i) {
          for (int64_t j = 0; j < columns; ++j) *x++ = static_cast<Stored>(result(i, j));
        }
      }
    });
  };
}

template <class Stored, class Wide>
void add_kernels(KernelTable& kernels) {
  kernels.add("solve", name, Layout::any, {dtype_of<Stored>()}, {prepare<Stored, Wide, ByLu>});
  kernels.add("triangular_solve", name, Layout::any, {dtype_of<Stored>()}, {prepare<Stored, Wide, BySubstitution>});
  kernels.add("cholesky", name, Layout::any, {dtype_of<Stored>()}, {prepare<Stored, Wide, ByCholesky>});
}

}  // namespace

void register_solve_kernels(KernelTable& kernels) {
  add_kernels<float, double>(kernels);
  add_kernels<double, double>(kernels);
  add_kernels<std::complex<float>, std::complex<double>>(kernels);
  add_kernels<std::complex<double>, std::complex<double>>(kernels);
}

}  // namespace weft::detail::cpu
