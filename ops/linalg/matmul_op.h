#pragma once

#include <algorithm>

#include "weft/ops/rules.h"

namespace weft::detail {

/// All leading axes as the rows of one matrix.
inline Value as_rows(const Value& x) {
  return reshaped(x, {product(sub_shape(x.shape(), 0, x.rank() - 1)), x.dim(-1)});
}

struct Matmul : MatmulOptions {
  static constexpr auto signature = "matmul(x, y) -> z";
  static constexpr OpTraits traits{.product = true};

  void fields(Fields& f) {
    f("transpose_x", transpose_x);
    f("transpose_y", transpose_y);
  }

  TensorType infer(const TensorType& x, const TensorType& y) const {
    require_kind(x, numbers);
    require_same_dtype(x, &y);
    require(x.rank() > (transpose_x ? 1 : 0) && y.rank() > (transpose_y ? 1 : 0), "too few axes: {} x {}", x, y);
    require(x.dim(transpose_x ? -2 : -1).may_equal(y.dim(transpose_y || y.rank() == 1 ? -1 : -2)),
            "inner sizes differ: {}{} x {}{}", x, transpose_x ? " transposed" : "", y,
            transpose_y ? " transposed" : "");
    TensorType z{x.dtype, broadcast_shapes(batch_of(x.shape), batch_of(y.shape), x, y)};
    if (x.rank() > 1) z.shape.push_back(x.dim(transpose_x ? -1 : -2));
    if (y.rank() > 1) z.shape.push_back(y.dim(transpose_y ? -2 : -1));
    return z;
  }

  Gradients gradient(const Backward& b) const {
    const Value &x = b.input(0), &y = b.input(1), &dz = b.dout();
    if (x.rank() == 1 || y.rank() == 1) return {};
    const auto dx = [&] {
      const Value full =
          transpose_x ? matmul(conj(y), dz, {transpose_y, true}) : matmul(dz, conj(y), {false, !transpose_y});
      return sum_to(full, x.shape());
    };
    const auto dy = [&] {
      // A matrix that serves a whole batch gets one long product, in place of many and their sum.
      const bool shared = y.rank() == 2 && !transpose_x;
      const Value left = conj(shared ? as_rows(x) : x), right = shared ? as_rows(dz) : dz;
      return sum_to(transpose_y ? matmul(right, left, {true, transpose_x}) : matmul(left, right, {!transpose_x, false}),
                    y.shape());
    };
    return b.each(dx, dy);
  }

  static Shape batch_of(const Shape& shape) { return sub_shape(shape, 0, std::max<int64_t>(std::ssize(shape) - 2, 0)); }
  Value decompose(const Value& x, const Value& y) const {
    if (x.rank() > 1 && y.rank() > 1) return {};
    const Value z = matmul(x.rank() == 1 ? unsqueeze(x, {0}) : x, y.rank() == 1 ? unsqueeze(y, {1}) : y, *this);
    return reshape(z, infer(x.type(), y.type()).shape);
  }
  Value batch(const Batch& b) const {
    const TensorType &x = *b.types[0], &y = *b.types[1];
    // Members that share a matrix are rows of one product.
    if (!b.is_mapped(1) && y.rank() <= 2) return apply_op(*this, b.inputs);
    if (!b.is_mapped(0) && x.rank() <= 2 && y.rank() == 1) {
      return matmul(b.inputs[1], b.inputs[0], {.transpose_y = x.rank() == 2 && !transpose_x});
    }
    const auto as_matrices = [&](size_t input, const Shape& shape) {
      const int64_t rank = std::max<int64_t>({x.rank(), y.rank(), 2});
      return reshaped(b.inputs[input], b.is_mapped(input) ? joined({b.size}, with_rank(shape, rank)) : shape);
    };
    return b.result(apply_op(*this, {as_matrices(0, x.rank() == 1 ? joined({1}, x.shape) : x.shape),
                                     as_matrices(1, y.rank() == 1 ? joined(y.shape, {1}) : y.shape)}));
  }

  /// An outer product adds nothing up, and so can be fused with what reads it.
  Value simplify(const Value& x, const Value& y) const {
    if (x.rank() < 2 || y.rank() < 2 || x.dim(transpose_x ? -2 : -1) != 1 || is_half(x.dtype())) return {};
    return (transpose_x ? transpose(x) : x) * (transpose_y ? transpose(y) : y);
  }
};

struct Linear {
  static constexpr auto signature = "linear(x, weight, bias?) -> y";
  static constexpr OpTraits traits{.product = true};

  TensorType infer(const TensorType& x, const TensorType& weight, const TensorType* bias) const {
    require(weight.rank() == 2, "the weight must be a matrix, not {}", weight);
    require_type("the bias", bias, {x.dtype, {weight.dim(0)}});
    return Matmul{{.transpose_y = true}}.infer(x, weight);
  }

  Gradients gradient(const Backward& b) const {
    const Value& dy = b.dout();
    return b.each([&] { return matmul(dy, conj(b.input(1))); },
                  [&] { return matmul(as_rows(dy), conj(as_rows(b.input(0))), {.transpose_x = true}); },
                  [&] { return sum(as_rows(dy), 0); });
  }

  Value decompose(const Value& x, const Value& weight, const Value& bias) const {
    const Value y = matmul(x, weight, {.transpose_y = true});
    return bias.defined() ? y + bias : y;
  }
  Values batch(const Batch& b) const { return b.is_mapped(1) || b.is_mapped(2) ? b.decomposed() : b.applied(b.inputs); }
};

}  // namespace weft::detail
