// A small GPT: a stack of causal self-attention blocks.
#pragma once

#include <weft/weft.h>

namespace example {

using namespace weft;

inline constexpr int64_t context = 64, width = 128, heads = 4, depth = 4;

struct Block : nn::Module {
  nn::LayerNorm norm{width};
  nn::MultiheadAttention attention;
  nn::Sequential mlp;
  nn::Dropout dropout;

  explicit Block(const Rng& rng)
      : attention(width, heads, rng, {.batch_first = true}),
        mlp{nn::LayerNorm(width), nn::Linear(width, 4 * width, rng),
            [](const Value& x) { return gelu(x, {.approximate = true}); }, nn::Linear(4 * width, width, rng)},
        dropout(0.1, rng) {}

  void members(nn::Members& m) override {
    m("norm", norm);
    m("attention", attention);
    m("mlp", mlp);
    m("dropout", dropout);
  }

  Value operator()(Value x) const {
    x += dropout(attention(norm(x), {.causal = true}));
    return x + dropout(mlp(x));
  }
};

struct Gpt : nn::Module {
  nn::Embedding characters, positions;
  nn::Sequential blocks;
  nn::LayerNorm norm{width};
  nn::Linear head;

  Gpt(int64_t alphabet_size, const Rng& rng)
      : characters(alphabet_size, width, rng), positions(context, width, rng), head(width, alphabet_size, rng) {
    for (int64_t k = 0; k < depth; ++k) blocks.append(Block(rng));
  }

  void members(nn::Members& m) override {
    m("characters", characters);
    m("positions", positions);
    m("blocks", blocks);
    m("norm", norm);
    m("head", head);
  }

  /// For ids of [batch, time], the logits of the character that follows each.
  Value operator()(const Value& ids) const {
    return head(norm(blocks(characters(ids) + positions(arange(ids.graph(), ids.dim(1))))));
  }
};

}  // namespace example
