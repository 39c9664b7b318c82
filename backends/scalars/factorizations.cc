// Small linear systems as code on numbers. Like their kernels, they compute in float64.
#include "weft/backends/scalars/unroller.h"
#include "weft/ops/linalg/solve_op.h"

namespace weft::detail::scalars {
namespace {

using Rows = std::vector<std::vector<Number>>;

class Factorizer {
 public:
  explicit Factorizer(Code& code) : code_(code) {}

  Rows cholesky(const Rows& a) {
    Rows l(a.size(), std::vector<Number>(a.size(), code_.real(f64, 0)));
    const Number half = code_.real(f64, 0.5);
    for (size_t j = 0; j < a.size(); ++j) {
      for (size_t i = j; i < a.size(); ++i) {
        Number rest = a[i][j] == a[j][i] ? a[i][j]
                                         : of(ScalarOp::add, of(ScalarOp::multiply, half, a[i][j]),
                                              of(ScalarOp::multiply, half, a[j][i]));
        for (size_t k = 0; k < j; ++k) rest = less_product(rest, l[i][k], l[j][k]);
        l[i][j] = i == j ? of(ScalarOp::sqrt, rest) : of(ScalarOp::multiply, rest, inverse(l[j][j]));
      }
      inverse(l[j][j]);
    }
    return l;
  }

  Rows substituted(const Rows& a, Rows x, bool upper) {
    for (size_t done = 0; done < a.size(); ++done) {
      const size_t i = upper ? a.size() - 1 - done : done;
      for (size_t j = 0; j < x[i].size(); ++j) {
        for (size_t k = upper ? i + 1 : 0; k < (upper ? a.size() : i); ++k)
          x[i][j] = less_product(x[i][j], a[i][k], x[k][j]);
        x[i][j] = of(ScalarOp::multiply, x[i][j], inverse(a[i][i]));
      }
    }
    return x;
  }

  /// Gauss's elimination. Rows swap by choices, which leave the largest pivot on top.
  Rows solved(Rows a, Rows x) {
    for (size_t k = 0; k < a.size(); ++k) {
      for (size_t i = k + 1; i < a.size(); ++i) {
        if (a[i][k] == code_.real(f64, 0)) continue;
        const Number swaps =
            code_.compute(ScalarOp::less, boolean, of(ScalarOp::abs, a[k][k]), of(ScalarOp::abs, a[i][k]));
        for (Rows* rows : {&a, &x}) {
          for (size_t j = rows == &a ? k : 0; j < (*rows)[k].size(); ++j) {
            Number &top = (*rows)[k][j], &other = (*rows)[i][j];
            top = of(ScalarOp::where, swaps, std::exchange(other, of(ScalarOp::where, swaps, top, other)), top);
          }
        }
      }
      for (size_t i = k + 1; i < a.size(); ++i) {
        const Number factor = of(ScalarOp::divide, a[i][k], a[k][k]);
        for (size_t j = k + 1; j < a.size(); ++j) a[i][j] = less_product(a[i][j], factor, a[k][j]);
        for (size_t j = 0; j < x[i].size(); ++j) x[i][j] = less_product(x[i][j], factor, x[k][j]);
      }
    }
    return substituted(a, std::move(x), true);
  }

 private:
  Number of(ScalarOp op, Number a, Number b = no_number, Number c = no_number) {
    return code_.compute(op, f64, a, b, c);
  }
  Number less_product(Number x, Number a, Number b) { return of(ScalarOp::subtract, x, of(ScalarOp::multiply, a, b)); }
  Number inverse(Number pivot) {
    const Number result = of(ScalarOp::divide, code_.real(f64, 1), pivot);
    code_.guard(result);
    return result;
  }

  Code& code_;
};

}  // namespace

std::vector<Number> factorized(Code& code, const Op& op, int64_t size, const std::vector<Number>& a,
                               const std::vector<Number>& b) {
  const auto rows_of = [&](const std::vector<Number>& numbers) {
    Rows rows(size);
    for (size_t k = 0; k < numbers.size(); ++k)
      rows[k * size / numbers.size()].push_back(code.compute(ScalarOp::cast, f64, numbers[k]));
    return rows;
  };
  const auto* triangle = op.get_if<TriangularSolveOptions>();
  Factorizer factorizer(code);
  const Rows result = b.empty()             ? factorizer.cholesky(rows_of(a))
                      : triangle != nullptr ? factorizer.substituted(rows_of(a), rows_of(b), triangle->upper)
                                            : factorizer.solved(rows_of(a), rows_of(b));
  std::vector<Number> numbers;
  for (const std::vector<Number>& row : result) {
    for (const Number number : row) numbers.push_back(code.compute(ScalarOp::cast, code[a[0]].dtype, number));
  }
  return numbers;
}

}  // namespace weft::detail::scalars
