#include <Eigen/Dense>
#include <unsupported/Eigen/MatrixFunctions>

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/parallel.h"
#include "weft/core/tensor/sizes.h"
#include "weft/core/tensor/visit_dtype.h"

namespace weft::detail::cpu {
namespace {

using Matrix = Eigen::MatrixXd;
/// A kernel's outputs for one matrix.
using Factors = std::vector<Matrix>;

Matrix single(double x) { return Matrix::Constant(1, 1, x); }

/// The signs that make the largest element of each column positive.
Eigen::VectorXd signs_of(const Matrix& columns) {
  Eigen::VectorXd signs(columns.cols());
  for (Eigen::Index j = 0, largest = 0; j < columns.cols(); ++j) {
    columns.col(j).cwiseAbs().maxCoeff(&largest);
    signs[j] = columns(largest, j) < 0 ? -1 : 1;
  }
  return signs;
}

Factors determinant(const Matrix& a) { return {single(Eigen::PartialPivLU<Matrix>(a).determinant())}; }

Factors signed_log(const Matrix& a) {
  const Eigen::PartialPivLU<Matrix> lu(a);
  const Eigen::ArrayXd pivots = lu.matrixLU().diagonal();
  return {single(static_cast<double>(lu.permutationP().determinant()) * pivots.sign().prod()),
          single(pivots.abs().log().sum())};
}

/// The determinant times the inverse is accurate however ill-conditioned the matrix is, as Stewart showed.
Factors cofactors(const Matrix& a) {
  const Eigen::PartialPivLU<Matrix> lu(a);
  const Matrix regular = lu.determinant() * lu.inverse().transpose();
  if (std::isnormal(lu.determinant()) && regular.allFinite()) return {regular};
  const Eigen::JacobiSVD<Matrix> svd(a, Eigen::ComputeThinU | Eigen::ComputeThinV);
  Eigen::VectorXd others = svd.singularValues();
  for (Eigen::Index k = 0; k < a.rows(); ++k)
    others[k] = svd.singularValues().head(k).prod() * svd.singularValues().tail(a.rows() - k - 1).prod();
  const double sign = determinant(svd.matrixU() * svd.matrixV())[0](0, 0);
  return {sign * svd.matrixU() * others.asDiagonal() * svd.matrixV().transpose()};
}

Factors exponential(const Matrix& a) { return {a.exp()}; }

Factors orthogonal_triangular(const Matrix& a) {
  const Eigen::HouseholderQR<Matrix> qr(a);
  const Eigen::Index rank = std::min(a.rows(), a.cols());
  const Matrix r = qr.matrixQR().topRows(rank).triangularView<Eigen::Upper>();
  const Eigen::VectorXd signs = signs_of(r.diagonal().transpose());
  return {qr.householderQ() * Matrix::Identity(a.rows(), rank) * signs.asDiagonal(), signs.asDiagonal() * r};
}

Factors eigenpairs(const Matrix& a) {
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(Matrix(0.5 * a + 0.5 * a.transpose()));
  if (solver.info() != Eigen::Success) throw NumericalError("its iteration does not converge");
  return {solver.eigenvalues(), solver.eigenvectors() * signs_of(solver.eigenvectors()).asDiagonal()};
}

Factors singular_triples(const Matrix& a) {
  const Eigen::JacobiSVD<Matrix> svd(a, Eigen::ComputeThinU | Eigen::ComputeThinV);
  const Eigen::VectorXd signs = signs_of(svd.matrixU());
  return {svd.matrixU() * signs.asDiagonal(), svd.singularValues(), signs.asDiagonal() * svd.matrixV().transpose()};
}

template <class T>
Launch prepare(const KernelSetup& setup, Factors (*factor)(const Matrix&)) {
  using Stored = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const Sizes& sizes = setup.inputs[0].sizes;
  const int64_t rows = sizes.end()[-2], columns = sizes.back(), count = product(Sizes(sizes.begin(), sizes.end() - 2));
  const Team team(setup.threads, 10 * static_cast<double>(setup.inputs[0].count() * std::min(rows, columns)), count);
  return [=, outputs = setup.outputs](const KernelCall& call) {
    team.for_each(count, [&](int64_t place) {
      const Matrix a =
          Eigen::Map<const Stored>(call.input<T>(0) + place * rows * columns, rows, columns).template cast<double>();
      // An iteration on numbers that are not finite need not end.
      const Factors factors = a.allFinite() ? factor(a) : Factors();
      for (size_t k = 0; k < outputs.size(); ++k) {
        const int64_t size = outputs[k].count() / count;
        T* y = call.output<T>(k) + place * size;
        factors.empty()
            ? void(std::fill_n(y, size, NAN))
            : void(Eigen::Map<Stored>(y, factors[k].rows(), factors[k].cols()) = factors[k].template cast<T>());
      }
    });
  };
}

}  // namespace

void register_factor_kernels(KernelTable& kernels) {
  for (const auto& [op, factor] : {std::pair("det", &determinant),
                                   {"slogdet", signed_log},
                                   {"cofactors", cofactors},
                                   {"matrix_exp", exponential},
                                   {"qr", orthogonal_triangular},
                                   {"eigh", eigenpairs},
                                   {"svd", singular_triples}}) {
    kernels.add(op, name, Layout::row_major, vector_dtypes(), {[factor = factor](KernelSetup& setup) {
                  return visit_real(setup.inputs[0].dtype, [&]<class T>(T) { return prepare<T>(setup, factor); });
                }});
  }
}

}  // namespace weft::detail::cpu
