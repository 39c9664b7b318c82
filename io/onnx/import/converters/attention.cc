// The ops of language models.

#include <cmath>

#include "weft/io/onnx/import/call.h"
#include "weft/ops/layers/attention_op.h"

namespace weft::detail::onnx {
namespace {

/// [batch, heads, time, width], from that or from [batch, time, heads * width].
Value in_heads(C c, V x, const char* count) {
  c.ignore(count);
  require(x.rank() == 3 || x.rank() == 4, "takes three or four axes, not {}", x.type());
  if (x.rank() == 4) return x;
  const auto heads = c.get<int64_t>(count);
  return transpose(reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}), 1, 2);
}

Value like_first_input(C c, V heads) { return c[0].rank() == 4 ? heads : flatten(transpose(heads, 1, 2), 2); }

/// The mask that was given, and all that the causal order, the window and the padding hide.
Value whole_mask(C c, const Dim& queries, const Dim& keys, bool is_causal) {
  const Value places = arange(c.graph(), keys), used = c.has(6) ? along(c[6], 0, 4) : Value();
  const Value offset = c.has(6) ? used - queries : size_value(c.graph(), c.has(4) ? c[4].dim(2) : 0);
  const Value ahead = places - (unsqueeze(arange(c.graph(), queries), 1) + offset);
  Value mask = c.optional(3);
  const bool is_float_mask = mask.defined() && mask.dtype() != boolean;
  const Scalar hidden = is_float_mask ? -INFINITY : 0;
  if (mask.defined() && mask.dim(-1) != keys)
    mask = pad(mask, Shape(mask.rank(), 0), joined(Shape(mask.rank() - 1, 0), {max(keys - mask.dim(-1), 0)}),
               {.value = hidden});
  const auto keep = [&](V seen) { mask = mask.defined() ? where(seen, mask, hidden) : seen; };
  if (is_causal) keep(ahead <= 0);
  if (const int64_t left = c.integer("left_window_size", -1); left >= 0) keep(-ahead <= left);
  if (const int64_t right = c.integer("right_window_size", -1); right >= 0) keep(ahead <= right);
  if (c.has(6)) keep(places < used);
  return mask;
}

Values attend(C c) {
  c.ignore("softmax_precision");
  const Value q = in_heads(c, c[0], "q_num_heads");
  Value k = in_heads(c, c[1], "kv_num_heads"), v = in_heads(c, c[2], "kv_num_heads");
  if (c.has(4)) k = concat({c[4], k}, 2), v = concat({c[5], v}, 2);
  const double cap = c.real("softcap", 0);
  const int64_t shown = c.integer("qk_matmul_output_mode", 0);
  require(shown >= 0 && shown <= 3, "qk_matmul_output_mode {} is not supported", shown);
  const bool shows_scores = cap != 0 || c.output_count() > 3,
             is_plainly_causal = c.flag("is_causal") && !c.has(4) && !c.has(6) && !shows_scores;
  AttentionOptions options{whole_mask(c, q.dim(2), k.dim(2), c.flag("is_causal") && !is_plainly_causal),
                           is_plainly_causal};
  if (const auto* scale = c.find<double>("scale")) options.scale = *scale;
  if (!shows_scores) return {like_first_input(c, attention(q, k, cast(v, q.dtype()), options)), k, v};
  const auto repeated = [&](V x) {
    const Shape grouped{x.dim(0), x.dim(1), q.dim(1) / x.dim(1), x.dim(2), x.dim(3)};
    return reshape(broadcast_to(unsqueeze(x, 2), grouped), {x.dim(0), q.dim(1), x.dim(2), x.dim(3)});
  };
  Values stages{Scoring{false, options.scale}.scaled(matmul(q, repeated(k), {.transpose_y = true}), q)};
  stages.push_back(cap != 0 ? cap * tanh(stages[0] / cap) : stages[0]);
  V mask = options.mask;
  stages.push_back(!mask.defined()           ? stages[1]
                   : mask.dtype() == boolean ? where(mask, stages[1], -INFINITY)
                                             : stages[1] + mask);
  const Value blind = all(stages[2] == -INFINITY, -1, true);
  stages.push_back(where(blind, 0, softmax(where(blind, 0, stages[2]))));
  return {like_first_input(c, matmul(stages[3], cast(repeated(v), q.dtype()))), k, v, stages[shown]};
}

Value rotary(C c) {
  const Value x = in_heads(c, c[0], "num_heads");
  const int64_t given = c.integer("rotary_embedding_dim", 0);
  const Dim turned = given != 0 ? Dim(given) : x.dim(3);
  const auto table = [&](V cache) { return unsqueeze(c.has(3) ? gather(cache, c[3]) : cache, 1); };
  const Values parts = split(x, {turned, x.dim(3) - turned}, 3);
  return like_first_input(c, concat({rotated(parts[0], table(c[1]), table(c[2]), c.flag("interleaved")), parts[1]}, 3));
}

Value store_in_cache(C c) {
  const int64_t axis = normalize_axis(c.integer("axis", -2), c[0].type());
  const bool wraps = c.choice("mode", {"linear", "circular"}) == "circular";
  const Value cache = moved_axis(c[0], axis, 1), steps = arange(c.graph(), c[1].dim(axis));
  const Value times = c.has(2) ? unsqueeze(c[2], 1) + steps : steps,
              rows = unsqueeze(arange(c.graph(), cache.dim(0)), 1);
  const Value places = wraps ? remainder(times, cache.dim(1)) : checked_index(times, cache.dim(1));
  return moved_axis(updated(cache, {rows, places}, moved_axis(c[1], axis, 1)), 1, axis);
}

Values causal_convolution(C c) {
  const int64_t dilation = c.integer("dilation", 1);
  const Dim history = (c[1].dim(2) - 1) * dilation;
  const Value all = c.has(3) ? concat({c[3], c[0]}, 2) : pad(c[0], {0, 0, history}, {0, 0, 0});
  const Value y = conv1d(all, c[1], c.optional(2), {.dilation = dilation, .groups = c[1].dim(0).value()});
  return {c.choice("activation", {"none", "silu", "swish"}) == "none" ? y : silu(y), slice(all, c[0].dim(2), {}, {2})};
}

}  // namespace

void add_attention(Converters& table) {
  table.add_composed("Attention", attend);
  table.add_composed("RotaryEmbedding", rotary);
  table.add("RMSNormalization", [](C c) {
    c.ignore("stash_type");
    return cast(rms_norm(c[0], {}, {c.integer("axis", -1), c.real("epsilon", 1e-5)}), c[1].dtype()) * c[1];
  });
  table.add("TensorScatter", store_in_cache);
  table.add_composed("CausalConvWithState", causal_convolution);
}

}  // namespace weft::detail::onnx
