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

/// Each method keeps what it has made of `a` in `factor`, which returns what is wrong with a, or null. `apply` then
/// turns the right-hand side into the result.
template <class T>
struct Method {
  Matrix<T> a, x;

  Method(int64_t size, int64_t columns) : a(size, size), x(size, columns) {}
};

template <class T>
struct ByLu : Method<T> {
  Eigen::PartialPivLU<Matrix<T>> lu;

  ByLu(const Op& /*op*/, int64_t size, int64_t columns) : Method<T>(size, columns), lu(size) {}

  const char* factor() {
    lu.compute(this->a);
    return (lu.matrixLU().diagonal().array() == T(0)).any() ? "is singular" : nullptr;
  }
  const Matrix<T>& apply() {
    permuted_.noalias() = lu.permutationP() * this->x;
    lu.matrixLU().template triangularView<Eigen::UnitLower>().solveInPlace(permuted_);
    lu.matrixLU().template triangularView<Eigen::Upper>().solveInPlace(permuted_);
    return permuted_;
  }

 private:
  Matrix<T> permuted_ = Matrix<T>(this->x.rows(), this->x.cols());
};

template <class T>
struct BySubstitution : Method<T> {
  bool upper;

  BySubstitution(const Op& op, int64_t size, int64_t columns)
      : Method<T>(size, columns), upper(op.get<TriangularSolveOptions>().upper) {}

  const char* factor() { return nullptr; }
  const Matrix<T>& apply() {
    const Matrix<T>& triangle = this->a;
    if (upper) {
      triangle.template triangularView<Eigen::Upper>().solveInPlace(this->x);
    } else {
      triangle.template triangularView<Eigen::Lower>().solveInPlace(this->x);
    }
    return this->x;
  }
};

template <class T>
struct ByCholesky : Method<T> {
  Eigen::LLT<Matrix<T>> llt;

  ByCholesky(const Op& /*op*/, int64_t size, int64_t columns) : Method<T>(size, columns), llt(size) {}

  const char* factor() {
    this->x = 0.5 * this->a + 0.5 * this->a.adjoint();
    llt.compute(this->x);
    return llt.info() != Eigen::Success || llt.matrixLLT().diagonal().hasNaN() ? "is not positive definite" : nullptr;
  }
  const Matrix<T>& apply() { return this->x = llt.matrixL(); }
};

/// Where the matrices of an operand lie, for each place in the result's batch.
class MatrixBatch {
 public:
  MatrixBatch(const Array& operand, const Sizes& result)
      : sizes_(result), strides_(broadcast_strides(operand.sizes, operand.strides, std::ssize(result))) {}

  int64_t offset(int64_t place) const { return offset_at(place, sizes_, strides_, std::ssize(sizes_) - 2); }

  template <class Stored, class T>
  void load(const Stored* elements, int64_t place, Matrix<T>& matrix) const {
    const Stored* first = elements + offset(place);
    for (int64_t j = 0; j < matrix.cols(); ++j) {
      for (int64_t i = 0; i < matrix.rows(); ++i) matrix(i, j) = first[i * strides_.end()[-2] + j * strides_.back()];
    }
  }

 private:
  Sizes sizes_;
  Strides strides_;
};

template <class Stored, class Solver>
Launch prepare(KernelSetup& setup) {
  const Sizes& sizes = setup.outputs[0].sizes;
  const int64_t size = sizes.end()[-2], columns = sizes.back(), count = setup.outputs[0].count() / (size * columns);
  const Team team(setup.threads, static_cast<double>(count * size * size) * static_cast<double>(size + columns), count);
  const MatrixBatch a(setup.inputs[0], sizes), b(setup.inputs.back(), sizes);
  auto solvers = std::make_shared<std::deque<Solver>>();
  for (int task = 0; task < team.tasks(); ++task) solvers->emplace_back(setup.op, size, columns);

  return [=, has_b = setup.inputs.size() > 1](const KernelCall& call) {
    team.run([&](int task) {
      Solver& solver = (*solvers)[task];
      const Range range = team.share(task, count);
      for (int64_t place = range.begin; place < range.end; ++place) {
        if (place == range.begin || a.offset(place) != a.offset(place - 1)) {
          a.load(call.input<Stored>(0), place, solver.a);
          if (const char* problem = solver.factor()) {
            throw NumericalError(
                message("{} {}", count > 1 ? message("matrix {} of the batch", place) : "the matrix", problem));
          }
        }
        if (has_b) b.load(call.input<Stored>(1), place, solver.x);
        const auto& result = solver.apply();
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
  kernels.add("solve", name, Layout::any, {dtype_of<Stored>()}, {prepare<Stored, ByLu<Wide>>});
  kernels.add("triangular_solve", name, Layout::any, {dtype_of<Stored>()}, {prepare<Stored, BySubstitution<Wide>>});
  kernels.add("cholesky", name, Layout::any, {dtype_of<Stored>()}, {prepare<Stored, ByCholesky<Wide>>});
}

}  // namespace

void register_solve_kernels(KernelTable& kernels) {
  add_kernels<float, double>(kernels);
  add_kernels<double, double>(kernels);
  add_kernels<std::complex<float>, std::complex<double>>(kernels);
  add_kernels<std::complex<double>, std::complex<double>>(kernels);
}

}  // namespace weft::detail::cpu
