#pragma once

#include "weft/nn/layers/layers.h"

namespace weft::nn {

struct MultiheadAttentionOptions {
  double dropout = 0;  ///< Of the attention weights, in training.
  bool bias = true;
  std::optional<int64_t> kdim{};  ///< The width of the keys, if it is not that of the queries.
  std::optional<int64_t> vdim{};  ///< The same for the values.
  bool batch_first = false;       ///< Sequences are [batch, time, width], not [time, batch, width].
  DType dtype = f32;
};

/// As in PyTorch's layer, and unlike in the op `attention`, a bool mask is true where a key is hidden. A float mask is
/// added to the scores.
struct AttentionMasks {
  Value attn_mask{};         ///< [queries, keys], or [batch * heads, queries, keys].
  Value key_padding_mask{};  ///< [batch, keys]
  bool causal = false;       ///< Query i sees only keys 0 to i.
};

/// Attention with several heads, between linear maps. The batch axis may be left out.
class MultiheadAttention : public Module {
 public:
  /// Throws unless `heads` divides `width`.
  MultiheadAttention(int64_t width, int64_t heads, const Rng& rng, const MultiheadAttentionOptions& options = {});

  /// The query is [queries, batch, width], the key [keys, batch, kdim] and the value [keys, batch, vdim]. The result
  /// has the type of the query.
  Value operator()(const Located& query, const Value& key, const Value& value, const AttentionMasks& masks = {}) const;
  /// Self-attention.
  Value operator()(const Located& x, const AttentionMasks& masks = {}) const { return (*this)(x, x, x, masks); }

  Parameter in_proj_weight;                               ///< [3 * width, width], unless the three widths differ.
  Parameter q_proj_weight, k_proj_weight, v_proj_weight;  ///< In its place if they do.
  Parameter in_proj_bias;
  Linear out_proj;

 protected:
  void members(Members& m) override;

 private:
  Values projected(const Values& sequences) const;

  int64_t width_, heads_;
  bool batch_first_;
  std::optional<Dropout> dropout_;
};

}  // namespace weft::nn
