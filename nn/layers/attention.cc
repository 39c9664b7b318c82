#include "weft/nn/layers/attention.h"

#include <limits>

#include "weft/core/graph/node.h"
#include "weft/nn/layers/initial.h"
#include "weft/ops/rules.h"

namespace weft::nn {
namespace {

/// Uniform within sqrt(6 / (in + out)), after Glorot and Bengio.
Parameter xavier(const char* name, int64_t out, int64_t in, const Rng& rng, DType dtype) {
  return detail::drawn_parameter(name, {out, in}, (static_cast<double>(in) + static_cast<double>(out)) / 6, rng, dtype);
}

/// What the masks add to scores of this type, which is [batch, heads, queries, keys]. Undefined if there are none.
Value score_offsets(const AttentionMasks& masks, const TensorType& scores, bool batched, Location where) {
  const Dim &batch = scores.dim(0), &heads = scores.dim(1), &queries = scores.dim(2), &keys = scores.dim(3);
  Value total;
  const auto add_mask = [&](const char* name, const Value& mask, const Shape& expected, const Shape& spread) {
    if (!may_equal(mask.shape(), expected)) {
      fail("MultiheadAttention: {} is {}, not {}{}", name, mask.type(), expected, detail::at_line(where));
    }
    Value offsets = reshape(mask, spread);
    if (mask.dtype() == boolean) {
      offsets = weft::where(offsets, -std::numeric_limits<double>::infinity(), zeros(mask.graph(), {}, scores.dtype));
    }
    total = total.defined() ? total + offsets : offsets;
  };
  if (masks.attn_mask.defined() && masks.attn_mask.rank() == 3) {
    add_mask("attn_mask", masks.attn_mask, {batch * heads, queries, keys}, scores.shape);
  } else if (masks.attn_mask.defined()) {
    add_mask("attn_mask", masks.attn_mask, {queries, keys}, {queries, keys});
  }
  if (masks.key_padding_mask.defined()) {
    add_mask("key_padding_mask", masks.key_padding_mask, batched ? Shape{batch, keys} : Shape{keys},
             {batch, 1, 1, keys});
  }
  return total;
}

}  // namespace

MultiheadAttention::MultiheadAttention(int64_t width, int64_t heads, const Rng& rng,
                                       const MultiheadAttentionOptions& options)
    : out_proj(width, width, rng, {options.bias, options.dtype}),
      width_(width),
      heads_(heads),
      batch_first_(options.batch_first) {
  require(heads > 0 && width % heads == 0, "MultiheadAttention: a width of {} does not form {} heads", width, heads);
  const int64_t key_width = options.kdim.value_or(width), value_width = options.vdim.value_or(width);
  if (key_width == width && value_width == width) {
    in_proj_weight = xavier("in_proj_weight", 3 * width, width, rng, options.dtype);
  } else {
    q_proj_weight = xavier("q_proj_weight", width, width, rng, options.dtype);
    k_proj_weight = xavier("k_proj_weight", width, key_width, rng, options.dtype);
    v_proj_weight = xavier("v_proj_weight", width, value_width, rng, options.dtype);
  }
  if (options.bias) {
    in_proj_bias = detail::filled_parameter("in_proj_bias", {3 * width}, 0, options.dtype);
    out_proj.bias.set(Tensor(options.dtype, {width}));
  }
  if (options.dropout != 0) dropout_.emplace(options.dropout, rng);
}

Values MultiheadAttention::projected(const Values& sequences) const {
  const Graph graph = sequences[0].graph();
  const Shape thirds(3, width_);
  const std::vector<detail::ValueId> ids = detail::ids_in(graph, sequences, "MultiheadAttention");
  if (in_proj_weight.defined() && ids[0] == ids[1] && ids[1] == ids[2]) {
    return split(linear(sequences[0], in_proj_weight, in_proj_bias), thirds, -1);
  }
  const Values weights = in_proj_weight.defined()
                             ? split(graph.read(in_proj_weight), thirds)
                             : Values{graph.read(q_proj_weight), graph.read(k_proj_weight), graph.read(v_proj_weight)};
  const Values biases = in_proj_bias.defined() ? split(graph.read(in_proj_bias), thirds) : Values(3);
  Values parts;
  for (size_t k = 0; k < 3; ++k) parts.push_back(linear(sequences[k], weights[k], biases[k]));
  return parts;
}

Value MultiheadAttention::operator()(const Located& query, const Value& key, const Value& value,
                                     const AttentionMasks& masks) const {
  const CallerScope caller(query);
  const bool batched = query.rank() == 3, batch_first = batch_first_ || !batched;
  const auto fits = [&](const Value& x) {
    return x.rank() == query.rank() &&
           (!batched || x.dim(batch_first ? 0 : 1).may_equal(query.dim(batch_first ? 0 : 1)));
  };
  if ((!batched && query.rank() != 2) || !fits(key) || !fits(value)) {
    fail("MultiheadAttention: {}, {} and {} are not sequences of one batch, as {}{}", query.type(), key.type(),
         value.type(), batch_first_ ? "[batch, time, width]" : "[time, batch, width]", detail::at_line(query.where));
  }
  const Axes to_heads = batch_first ? Axes{0, 2, 1, 3} : Axes{1, 2, 0, 3};
  Values parts = projected({query, key, value});
  for (Value& part : parts) {
    const Shape rows = batched ? Shape{part.dim(0), part.dim(1)} : Shape{1, part.dim(0)};
    part = transpose(reshape(part, {rows[0], rows[1], heads_, width_ / heads_}), to_heads);
  }
  const Value &q = parts[0], &k = parts[1], &v = parts[2];
  const TensorType scores{q.dtype(), {q.dim(0), heads_, q.dim(2), k.dim(2)}};
  const AttentionOptions options{score_offsets(masks, scores, batched, query.where), masks.causal};
  // With the identity for values, attention gives its weights.
  const Value mixed = dropout_ && training()
                          ? matmul((*dropout_)(attention(q, k, eye(q.graph(), k.dim(2), q.dtype()), options)), v)
                          : attention(q, k, v, options);
  return out_proj(reshape(transpose(mixed, detail::inverse_permutation(to_heads)), query.shape()));
}

void MultiheadAttention::members(Members& m) {
  m("in_proj_weight", in_proj_weight);
  m("q_proj_weight", q_proj_weight);
  m("k_proj_weight", k_proj_weight);
  m("v_proj_weight", v_proj_weight);
  m("in_proj_bias", in_proj_bias);
  m("out_proj", out_proj);
  m("dropout", dropout_);
}

}  // namespace weft::nn
