#pragma once

#include "weft/ops/rules.h"

namespace weft::detail {

inline Value adjoint(const Value& x) { return conj(transpose(x)); }

inline void require_square(const TensorType& a) {
  require_kind(a, inexacts);
  require(a.rank() >= 2 && a.dim(-1).may_equal(a.dim(-2)), "takes square matrices, not {}", a);
}

struct LinearSystem {
  TensorType infer(const TensorType& a, const TensorType& b) const {
    require_square(a);
    require_same_dtype(a, &b);
    require(b.rank() >= 2 && b.dim(-2).may_equal(a.dim(-1)), "the right-hand side {} does not fit {}", b, a);
    const Shape batch =
        broadcast_shapes(sub_shape(a.shape, 0, a.rank() - 2), sub_shape(b.shape, 0, b.rank() - 2), a, b);
    return {a.dtype, joined(batch, {b.dim(-2), b.dim(-1)})};
  }

  /// `db` solves the adjoint system for the result's gradient.
  static Gradients from_adjoint(const Backward& b, const Value& db, Value (*part_read)(const Value&)) {
    return b.each(
        [&] { return part_read(sum_to(-matmul(db, conj(b.output()), {.transpose_y = true}), b.input(0).shape())); },
        [&] { return sum_to(db, b.input(1).shape()); });
  }
  Values batch(const Batch& b) const {
    return b.applied({b.padded(0, b.results[0].rank()), b.padded(1, b.results[0].rank())});
  }
};

struct Solve : LinearSystem {
  static constexpr auto signature = "solve(a, b) -> x";

  Gradients gradient(const Backward& b) const {
    return from_adjoint(b, solve(adjoint(b.input()), b.dout()), [](const Value& da) { return da; });
  }
};

struct TriangularSolve : LinearSystem, TriangularSolveOptions {
  static constexpr auto signature = "triangular_solve(a, b) -> x";

  void fields(Fields& f) { f("upper", upper); }
  Gradients gradient(const Backward& b) const {
    const Value db = triangular_solve(adjoint(b.input()), b.dout(), {!upper});
    if (upper) return from_adjoint(b, db, [](const Value& da) { return transpose(tril(transpose(da))); });
    return from_adjoint(b, db, [](const Value& da) { return tril(da); });
  }
};

struct Cholesky {
  static constexpr auto signature = "cholesky(a) -> l";

  TensorType infer(const TensorType& a) const {
    require_square(a);
    return a;
  }
  // The Hermitian part of inverse(L^H) * P * inverse(L), where P is the lower triangle of L^H * dL with half its
  // diagonal.
  Gradients gradient(const Backward& b) const {
    const Value upper = adjoint(b.output()), product = matmul(upper, tril(b.dout()));
    const Value left = triangular_solve(upper, 0.5 * (tril(product) + tril(product, -1)), {.upper = true});
    const Value both = triangular_solve(upper, adjoint(left), {.upper = true});
    return {0.5 * (both + adjoint(both))};
  }
  Values batch(const Batch& b) const { return b.applied(b.inputs); }
};

}  // namespace weft::detail
