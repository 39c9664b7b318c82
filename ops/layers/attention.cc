#include "weft/ops/layers/attention.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "weft/ops/builtin.h"
#include "weft/ops/layers/attention_op.h"

namespace weft {
namespace detail {
namespace {

Shape batch_of(const TensorType& x) { return sub_shape(x.shape, 0, x.rank() - 2); }

/// It computes the weights again, which is cheaper than keeping them.
struct AttentionGrad : Scoring {
  static constexpr auto signature = "attention_grad(q, k, v, dout, mask?, offset?: index) -> (dq, dk, dv)";

  std::vector<TensorType> infer(const TensorType& q, const TensorType& k, const TensorType& v, const TensorType& dout,
                                const TensorType* mask, const TensorType* offset) const {
    require_type("dout", &dout, result(q, k, v, mask, offset));
    return {q, k, v};
  }
  /// Kernels give each head gradients of its own.
  Values simplify(V q, V k, V v, V dout, V mask, V offset) const {
    const auto spread = [&](V x) { return broadcast_to(x, joined(batch_of(dout.type()), {x.dim(-2), x.dim(-1)})); };
    const auto is_shared = [&](V x) { return batch_of(x.type()) != batch_of(dout.type()); };
    if (!is_shared(q) && !is_shared(k) && !is_shared(v)) return {};
    const Values each = apply_all(*this, {spread(q), spread(k), spread(v), dout, mask, offset});
    return {sum_to(each[0], q.shape()), sum_to(each[1], k.shape()), sum_to(each[2], v.shape())};
  }
  Values decompose(V q, V k, V v, V dout, V mask, V offset) const {
    const Value p = weights(q, k, mask, offset), dp = matmul(dout, v, {.transpose_y = true});
    const Value dscores = scaled(p * (dp - sum(dp * p, -1, true)), q);
    return {sum_to(matmul(dscores, k), q.shape()), sum_to(matmul(dscores, q, {.transpose_x = true}), k.shape()),
            sum_to(matmul(p, dout, {.transpose_x = true}), v.shape())};
  }
};

struct Attention : Scoring {
  static constexpr auto signature = "attention(q, k, v, mask?, offset?: index) -> y";
  static constexpr OpTraits traits{.product = true};

  TensorType infer(const TensorType& q, const TensorType& k, const TensorType& v, const TensorType* mask,
                   const TensorType* offset) const {
    return result(q, k, v, mask, offset);
  }
  Gradients gradient(const Backward& b) const {
    V q = b.input(0), mask = b.input(3);
    if (mask.defined() && (b.wants(3) || q.dim(-2) != b.dout().dim(-2))) return {};
    return apply_all(AttentionGrad{*this}, {q, b.input(1), b.input(2), b.dout(), mask, b.input(4)});
  }
  Value decompose(V q, V k, V v, V mask, V offset) const { return matmul(weights(q, k, mask, offset), v); }
  Values batch(const Batch& b) const {
    if (b.is_mapped(4)) return b.decomposed();
    const int64_t rank = b.results[0].rank();
    return b.applied({b.padded(0, rank), b.padded(1, rank), b.padded(2, rank), b.padded(3, rank), b.inputs[4]});
  }
};

}  // namespace

TensorType Scoring::result(const TensorType& q, const TensorType& k, const TensorType& v, const TensorType* mask,
                           const TensorType* offset) const {
  require_kind(q, floats);
  require_same_dtype(q, &k);
  require_same_dtype(q, &v);
  require_type("the offset", offset, {i64, {}});
  require(
      std::min({q.rank(), k.rank(), v.rank()}) >= 2 && q.dim(-1).may_equal(k.dim(-1)) && k.dim(-2).may_equal(v.dim(-2)),
      "q {}, k {} and v {} do not fit [..., queries, width], [..., keys, width] and [..., keys, any]", q, k, v);
  TensorType scores{q.dtype, joined(broadcast_shapes(batch_of(q), batch_of(k), q, k), {q.dim(-2), k.dim(-2)})};
  if (mask != nullptr) {
    if (mask->dtype != boolean) require_same_dtype(q, mask);
    scores.shape = broadcast_shapes(scores.shape, mask->shape, scores, *mask);
    require(scores.dim(-1).may_equal(k.dim(-2)), "the mask {} has more keys than {}", *mask, k);
  }
  return {q.dtype, joined(broadcast_shapes(batch_of(scores), batch_of(v), scores, v), {scores.dim(-2), v.dim(-1)})};
}

Value Scoring::scaled(V x, V q) const {
  return scale ? x * *scale : x * rsqrt(size_value(q.graph(), q.dim(-1), q.dtype()));
}

Value Scoring::weights(V q, V k, V mask, V offset) const {
  constexpr double unseen = -std::numeric_limits<double>::infinity();
  Value scores = scaled(matmul(q, k, {.transpose_y = true}), q);
  if (mask.defined()) scores = mask.dtype() == boolean ? where(mask, scores, unseen) : scores + mask;
  if (causal || offset.defined()) {
    const Value ahead = arange(q.graph(), scores.dim(-1)) - unsqueeze(arange(q.graph(), scores.dim(-2)), {1});
    scores = where(offset.defined() ? ahead <= offset : ahead <= 0, scores, unseen);
  }
  if (!mask.defined() && !offset.defined()) return softmax(scores);
  const Value blind = all(scores == unseen, -1, true);
  return where(blind, 0, softmax(where(blind, 0, scores)));
}

Value rotated(V x, V cosines, V sines, bool interleaved) {
  const Dim half = x.dim(-1) / 2;
  const int64_t axis = interleaved ? -1 : -2;
  const Value pairs =
      reshape(x, joined(sub_shape(x.shape(), 0, x.rank() - 1), interleaved ? Shape{half, 2} : Shape{2, half}));
  const Value signs = unsqueeze(cast(arange(x.graph(), -1, 2, 2), x.dtype()), interleaved ? Axes{} : Axes{1});
  return reshape(pairs * unsqueeze(cosines, {axis}) + flip(pairs, {axis}) * (signs * unsqueeze(sines, {axis})),
                 x.shape());
}

void register_attention_ops(OpRegistry& ops) { ops.add<Attention, AttentionGrad>(); }

}  // namespace detail

Value attention(const Located& q, const Value& k, const Value& v, const AttentionOptions& options) {
  const CallerScope caller(q);
  const detail::Attention op{{options.causal, options.scale}};
  const Value offset =
      options.offset.defined() && is_integer(options.offset.dtype()) ? cast(options.offset, i64) : options.offset;
  const auto heads = [](const Value& x) {
    return x.defined() && x.rank() > 2 && x.dim(-3).is_constant() ? x.dim(-3).value() : 1;
  };
  const int64_t groups = std::max(heads(k), heads(v));
  if (groups <= 1 || heads(q) <= groups || heads(q) % groups != 0) return apply_op(op, {q, k, v, options.mask, offset});
  // Each group gets an axis of its own, along which k and v broadcast.
  const auto grouped = [&](const Value& x) {
    if (!x.defined() || x.rank() < 3) return x;
    Shape shape = x.shape();
    const bool has_all = shape.end()[-3].may_equal(heads(q));
    if (has_all) shape.end()[-3] = groups;
    shape.insert(shape.end() - 2, has_all ? heads(q) / groups : 1);
    return reshape(x, shape);
  };
  return flatten(apply_op(op, {grouped(q), grouped(k), grouped(v), grouped(options.mask), offset}), -4, -3);
}

Value rotary_embedding(const Located& x, const Value& positions, RotaryOptions options) {
  require(
      is_float(x.dtype()) && x.rank() > 0 && x.dim(-1).is_constant() && x.dim(-1).divisible_by(2) && options.base > 0,
      "rotary_embedding: it takes floats of an even width and a positive base, not {} and {}{}", x.type(), options.base,
      detail::at_line(x.where));
  const CallerScope caller(x);
  const Value wide = is_half(x.dtype()) ? cast(x, f32) : Value(x);
  Tensor rates(wide.dtype(), {x.dim(-1).value() / 2});
  for (int64_t i = 0; i < rates.count(); ++i)
    rates.set(i, std::pow(options.base, -static_cast<double>(i) / static_cast<double>(rates.count())));
  const Value angles = unsqueeze(cast(positions, wide.dtype()), {-1}) * rates;
  return cast(detail::rotated(wide, cos(angles), sin(angles), options.interleaved), x.dtype());
}

}  // namespace weft
