// A Llama-style language model, from a folder as Hugging Face's `save_pretrained` writes it.
#pragma once

#include <filesystem>

#include <weft/weft.h>

namespace example {

/// Low-rank corrections of some of a model's matrices, in PEFT's files.
class Adapter : public weft::nn::Module {
 public:
  int64_t rank = 0;
  double alpha = 0;
  /// By the name of the matrix: "model.layers.0.self_attn.q_proj".
  std::map<std::string, weft::nn::LoRA> corrections;

  void save(const std::filesystem::path& folder, const std::string& base) const;

 protected:
  void members(weft::nn::Members& m) override;
};

class Llama {
 public:
  /// The matrices are held as "stored" in the file, as "float32" or as "int8". All arithmetic is in float32.
  Llama(const std::filesystem::path& folder, const std::string& precision);

  /// The keys and values of the tokens so far.
  struct Cache {
    weft::Parameters arrays;
    weft::Value position;  ///< Of the first new token.
    weft::Updates updates;
  };
  Cache new_cache(const weft::Value& position, int64_t slots) const;

  /// The features of each token of a 1-D text. Without a cache, `recomputes` trades time for a gradient's memory.
  weft::Value features(const weft::Value& ids, Cache* cache = nullptr, bool recomputes = false) const;
  weft::Value logits(const weft::Value& features) const;

  /// Starts an adapter for the matrices whose names end in one of `targets`.
  void adapt(const std::vector<std::string>& targets, int64_t rank, double alpha, const weft::Rng& rng);
  void load_adapter(const std::filesystem::path& folder);

  Adapter adapter;
  std::vector<int64_t> end_ids;

 private:
  /// Frozen weights. Those in int8 have scales.
  struct Weights {
    weft::Parameter elements, scales;

    /// In float32: all rows, or those that `ids` name.
    weft::Value read(const weft::Graph& graph, const weft::Value& ids = {}) const;
  };

  const Weights& weights(const std::string& name) const;
  weft::Value projected(const weft::Value& x, const std::string& name) const;
  weft::Value normalized(const weft::Value& x, const std::string& name) const;
  weft::Value block(const weft::Value& x, const weft::Value& positions, int64_t layer, Cache* cache) const;

  std::map<std::string, Weights> weights_;
  int64_t layers_, heads_, key_heads_, head_width_;
  double epsilon_, rotary_base_;
  bool is_tied_;
};

}  // namespace example
