#include <cmath>

#include "weft/ops/builtin.h"
#include "weft/ops/linalg/solve_op.h"

namespace weft {
namespace detail {
namespace {

Value seed_or_zeros(const Backward& b, size_t output) {
  return b.dout(output).defined() ? b.dout(output) : zeros_like(b.output(output));
}
/// One number for each matrix, so that it broadcasts against them.
Value per_matrix(V x) { return unsqueeze(x, {-2, -1}); }

/// NaN in place of what rounding cannot tell from 0, on the scale of the largest of `values`.
Value unless_lost(V x, V values) {
  const double epsilon = x.dtype() == f64 ? 0x1p-52 : 0x1p-23;
  return x * where(abs(x) <= 8 * epsilon * unsqueeze(detached_max(abs(values), Axes{-1}), -1), NAN, ones_like(x));
}

/// x[i, j] / (values[j] - values[i]) off the diagonal, and 0 on it.
Value over_gaps(V x, V values) {
  const Value is_diagonal = eye(x.graph(), x.dim(-1), boolean);
  return where(is_diagonal, 0,
               x / where(is_diagonal, 1, unless_lost(unsqueeze(values, -2) - unsqueeze(values, -1), values)));
}

/// What the primitives share. Their kernels are in backends/cpu/linalg.
struct OfMatrices {
  /// The type with these axes in place of a's last two.
  static TensorType each(const TensorType& a, const Shape& axes, bool is_square = true) {
    require_kind(a, floats);
    require(a.rank() >= 2, "takes matrices, not {}", a);
    if (is_square) require_square(a);
    return {a.dtype, joined(sub_shape(a.shape, 0, a.rank() - 2), axes)};
  }
  Values batch(const Batch& b) const { return b.applied(b.inputs); }
};

/// The gradient of the determinant.
struct Cofactors : OfMatrices {
  static constexpr auto signature = "cofactors(a) -> c";

  TensorType infer(const TensorType& a) const { return each(a, {a.dim(-2), a.dim(-1)}); }
  /// The determinant is linear in each row, so this too divides by nothing.
  Gradients gradient(const Backward& b) const {
    const Value is_replaced = unsqueeze(eye(b.input().graph(), b.input().dim(-1), boolean), -1);
    const Value variants = where(is_replaced, unsqueeze(b.dout(), -3), unsqueeze(b.input(), -3));
    return {sum(where(is_replaced, 0, apply_op(*this, {variants})), -3)};
  }
};

struct Det : OfMatrices {
  static constexpr auto signature = "det(a) -> d";

  TensorType infer(const TensorType& a) const { return each(a, {}); }
  Gradients gradient(const Backward& b) const { return {per_matrix(b.dout()) * apply_op(Cofactors{}, {b.input()})}; }
};

struct Slogdet : OfMatrices {
  static constexpr auto signature = "slogdet(a) -> (sign, log)";

  std::vector<TensorType> infer(const TensorType& a) const { return {each(a, {}), each(a, {})}; }
  Gradients gradient(const Backward& b) const {
    return {b.dout(1).defined() ? per_matrix(b.dout(1)) * inverse(transpose(b.input())) : zeros_like(b.input())};
  }
};

struct MatrixExp : OfMatrices {
  static constexpr auto signature = "matrix_exp(a) -> e";

  TensorType infer(const TensorType& a) const { return each(a, {a.dim(-2), a.dim(-1)}); }
  /// It is the upper right block of the exponential of [a', dout; 0, a'].
  Gradients gradient(const Backward& b) const {
    const Value a = transpose(b.input()), largest = detached_max(abs(b.dout()), Axes{-2, -1});
    const Value unit = b.for_forward_mode() ? ones_like(largest) : where(largest > 0, largest, 1);
    const Value blocks = concat({concat({a, b.dout() / unit}, -1), concat({zeros_like(a), a}, -1)}, -2);
    return {unit * reshaped(matrix_exp(blocks)[{ellipsis, range(0, a.dim(-1)), range(a.dim(-1))}], a.shape())};
  }
};

struct Qr : OfMatrices {
  static constexpr auto signature = "qr(a) -> (q, r)";

  std::vector<TensorType> infer(const TensorType& a) const {
    const Dim rank = min(a.dim(-2), a.dim(-1));
    return {each(a, {a.dim(-2), rank}, false), each(a, {rank, a.dim(-1)}, false)};
  }
  /// The columns of a wide matrix that lie beyond its square give r's through q alone.
  Gradients gradient(const Backward& b) const {
    V q = b.output(0);
    const auto parts = [&](V x) { return split(x, {q.dim(-1), x.dim(-1) - q.dim(-1)}, -1); };
    const Values a = parts(b.input()), r = parts(b.output(1)), dr = parts(triu(seed_or_zeros(b, 1)));
    const Value dq = seed_or_zeros(b, 0) + matmul(a[1], dr[1], {.transpose_y = true});
    const Value m = matmul(r[0], dr[0], {.transpose_y = true}) - matmul(dq, q, {.transpose_x = true});
    const Value right = transpose(dq + matmul(q, tril(m) + transpose(tril(m, -1))));
    const Value pivots = unless_lost(unsqueeze(diagonal(r[0]), -1), diagonal(r[0]));
    const Value square =
        transpose(triangular_solve(r[0], right * where(isnan(pivots), NAN, ones_like(pivots)), {.upper = true}));
    return {concat({square, matmul(q, dr[1])}, -1)};
  }
};

struct Eigh : OfMatrices {
  static constexpr auto signature = "eigh(a) -> (values, vectors)";

  std::vector<TensorType> infer(const TensorType& a) const {
    return {each(a, {a.dim(-1)}), each(a, {a.dim(-1), a.dim(-1)})};
  }
  Gradients gradient(const Backward& b) const {
    V vectors = b.output(1);
    Value inner = diag_embed(seed_or_zeros(b, 0));
    if (b.dout(1).defined()) inner += over_gaps(matmul(vectors, b.dout(1), {.transpose_x = true}), b.output(0));
    const Value full = matmul(matmul(vectors, inner), vectors, {.transpose_y = true});
    return {0.5 * (full + transpose(full))};
  }
};

struct Svd : OfMatrices {
  static constexpr auto signature = "svd(a) -> (u, s, vt)";

  std::vector<TensorType> infer(const TensorType& a) const {
    const Dim rank = min(a.dim(-2), a.dim(-1));
    return {each(a, {a.dim(-2), rank}, false), each(a, {rank}, false), each(a, {rank, a.dim(-1)}, false)};
  }
  Gradients gradient(const Backward& b) const {
    const Value &u = b.output(0), &s = b.output(1), v = transpose(b.output(2)), row = unsqueeze(s, -2);
    // What the gradient of one side's vectors gives, before the other side's multiply it.
    const auto through = [&](V vectors, V seed) {
      const Value inner = matmul(vectors, seed, {.transpose_x = true});
      const Value turn = over_gaps(inner - transpose(inner), s) / (row + unsqueeze(s, -1)) * row;
      return matmul(vectors, turn) + (seed - matmul(vectors, inner)) / unless_lost(row, s);
    };
    Value left = u * unsqueeze(seed_or_zeros(b, 1), -2);
    if (b.dout(0).defined()) left += through(u, b.dout(0));
    const Value da = matmul(left, b.output(2));
    return {b.dout(2).defined() ? da + matmul(u, through(v, transpose(b.dout(2))), {.transpose_y = true}) : da};
  }
};

struct Inverse : Composed<Inverse> {
  static constexpr auto signature = "inverse(a) -> b";

  Value decompose(V a) const { return solve(a, eye(a.graph(), a.dim(-1), a.dtype())); }
};

struct Lstsq : Composed<Lstsq> {
  static constexpr auto signature = "lstsq(a, b) -> x";

  Value decompose(V a, V b) const {
    require(a.dim(-2).may_reach(a.dim(-1)), "{} has fewer rows than columns", a.type());
    const auto [q, r] = qr(a);
    const Value x = matmul(q, b.rank() == 1 ? unsqueeze(b, 1) : b, {.transpose_x = true});
    // Columns that depend on each other give NaN, where rounding would give any number.
    const Value pivots = unless_lost(unsqueeze(diagonal(r), -1), diagonal(r));
    const Value solved = triangular_solve(r, where(isnan(pivots), NAN, x), {.upper = true});
    return b.rank() == 1 ? select(solved, -1, 0) : solved;
  }
};

}  // namespace

void register_factor_ops(OpRegistry& ops) {
  ops.add<Cofactors, Det, Slogdet, MatrixExp, Qr, Eigh, Svd, Inverse, Lstsq>();
}

}  // namespace detail

Value inverse(const Located& a) { return apply_op(detail::Inverse{}, {a}, a.where); }
Value det(const Located& a) { return apply_op(detail::Det{}, {a}, a.where); }
Value matrix_exp(const Located& a) { return apply_op(detail::MatrixExp{}, {a}, a.where); }
Value lstsq(const Operand& a, const Operand& b) { return apply_to_operands(detail::Lstsq{}, {a, b}); }

SignedLog slogdet(const Located& a) {
  const Values results = apply_all(detail::Slogdet{}, {a}, a.where);
  return {results[0], results[1]};
}

Value logdet(const Located& a) {
  const SignedLog parts = slogdet(a);
  return where(parts.sign < 0, NAN, parts.log);
}

QrResult qr(const Located& a) {
  const Values results = apply_all(detail::Qr{}, {a}, a.where);
  return {results[0], results[1]};
}

EighResult eigh(const Located& a) {
  const Values results = apply_all(detail::Eigh{}, {a}, a.where);
  return {results[0], results[1]};
}

SvdResult svd(const Located& a) {
  const Values results = apply_all(detail::Svd{}, {a}, a.where);
  return {results[0], results[1], results[2]};
}

}  // namespace weft
