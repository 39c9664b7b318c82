#include "weft/ops/layers/attention.h"

#include <algorithm>
#include <limits>

#include "weft/ops/builtin.h"
#include "weft/ops/layers/attention_op.h"

namespace weft {
namespace detail {
namespace {

using V = const Value&;

Shape batch_of(const TensorType& x) { return sub_shape(x.shape, 0, x.rank() - 2); }

/// It computes the weights again, which is cheaper than keeping them.
struct AttentionGrad : Scoring {
  static constexpr auto signature = "attention_grad(q, k, v, dout, mask?) -> (dq, dk, dv)";

  std::vector<TensorType> infer(const TensorType& q, const TensorType& k, const TensorType& v, const TensorType& dout,
                                const TensorType* mask) const {
    require_type("dout", &dout, result(q, k, v, mask));
    return {q, k, v};
  }
  /// Kernels give each head gradients of its own.
  Values simplify(V q, V k, V v, V dout, V mask) const {
    const auto spread = [&](V x) { return broadcast_to(x, joined(batch_of(dout.type()), {x.dim(-2), x.dim(-1)})); };
    const auto is_shared = [&](V x) { return batch_of(x.type()) != batch_of(dout.type()); };
    if (!is_shared(q) && !is_shared(k) && !is_shared(v)) return {};
    const Values each = apply_all(*this, {spread(q), spread(k), spread(v), dout, mask});
    return {sum_to(each[0], q.shape()), sum_to(each[1], k.shape()), sum_to(each[2], v.shape())};
  }
  Values decompose(V q, V k, V v, V dout, V mask) const {
    const Value p = weights(q, k, mask), dp = matmul(dout, v, {.transpose_y = true});
    const Value dscores = scaled(p * (dp - sum(dp * p, -1, true)), q);
    return {sum_to(matmul(dscores, k), q.shape()), sum_to(matmul(dscores, q, {.transpose_x = true}), k.shape()),
            sum_to(matmul(p, dout, {.transpose_x = true}), v.shape())};
  }
};

struct Attention : Scoring {
  static constexpr auto signature = "attention(q, k, v, mask?) -> y";
  static constexpr OpTraits traits{.product = true};

  TensorType infer(const TensorType& q, const TensorType& k, const TensorType& v, const TensorType* mask) const {
    return result(q, k, v, mask);
  }
  Gradients gradient(const Backward& b) const {
    V q = b.input(0), mask = b.input(3);
    if (mask.defined() && (b.wants(3) || q.dim(-2) != b.dout().dim(-2))) return {};
    return apply_all(AttentionGrad{*this}, {q, b.input(1), b.input(2), b.dout(), mask});
  }
  Value decompose(V q, V k, V v, V mask) const { return matmul(weights(q, k, mask), v); }
  Values batch(const Batch& b) const {
    const int64_t rank = b.results[0].rank();
    return b.applied({b.padded(0, rank), b.padded(1, rank), b.padded(2, rank), b.padded(3, rank)});
  }
};

}  // namespace

TensorType Scoring::result(const TensorType& q, const TensorType& k, const TensorType& v,
                           const TensorType* mask) const {
  require_kind(q, floats);
  require_same_dtype(q, &k);
  require_same_dtype(q, &v);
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

Value Scoring::weights(V q, V k, V mask) const {
  constexpr double unseen = -std::numeric_limits<double>::infinity();
  Value scores = scaled(matmul(q, k, {.transpose_y = true}), q);
  if (mask.defined()) scores = mask.dtype() == boolean ? where(mask, scores, unseen) : scores + mask;
  if (causal) scores = where(tril(ones(q.graph(), {scores.dim(-2), scores.dim(-1)}, boolean)), scores, unseen);
  if (!mask.defined()) return softmax(scores);
  const Value blind = all(scores == unseen, -1, true);
  return where(blind, 0, softmax(where(blind, 0, scores)));
}

void register_attention_ops(OpRegistry& ops) { ops.add<Attention, AttentionGrad>(); }

}  // namespace detail

Value attention(const Located& q, const Value& k, const Value& v, const AttentionOptions& options) {
  return apply_op(detail::Attention{{options.causal, options.scale}}, {q, k, v, options.mask}, q.where);
}

}  // namespace weft
