#include "llama.h"

#include <set>

#include "json_file.h"

namespace example {

using namespace weft;

void Adapter::members(nn::Members& m) {
  for (auto& [name, correction] : corrections) m("base_model.model." + name, correction);
}

void Adapter::save(const std::filesystem::path& folder, const std::string& base) const {
  std::set<std::string> targets;
  for (const auto& [name, correction] : corrections) targets.insert(name.substr(name.rfind('.') + 1));
  save_weights(folder / "adapter_model.safetensors");
  const Json config{{"peft_type", "LORA"}, {"task_type", "CAUSAL_LM"}, {"base_model_name_or_path", base},
                    {"r", rank},           {"lora_alpha", alpha},      {"target_modules", targets}};
  std::ofstream file(folder / "adapter_config.json");
  file << config.dump(2) << '\n' << std::flush;
  require(file.good(), "cannot write into {}", folder.string());
}

Llama::Llama(const std::filesystem::path& folder, const std::string& precision) {
  Json config = read_json(folder / "config.json");
  const Json& rotary = config["rope_parameters"].is_object() ? config["rope_parameters"] : config;
  require(config["model_type"] == "llama" && config.value("hidden_act", "silu") == "silu", "{} is no Llama model",
          folder.string());
  require(config["rope_scaling"].is_null() && rotary.value("rope_type", "default") == "default",
          "scaled rotary embeddings are not supported");
  const auto count = [&](const char* key, int64_t absent = 0) {
    const int64_t number = config[key].is_number_integer() ? config[key].get<int64_t>() : absent;
    require(number > 0, "config.json needs a positive {}", key);
    return number;
  };
  layers_ = count("num_hidden_layers");
  heads_ = count("num_attention_heads");
  key_heads_ = count("num_key_value_heads", heads_);
  head_width_ = count("head_dim", count("hidden_size") / heads_);
  epsilon_ = config.value("rms_norm_eps", 1e-6);
  rotary_base_ = rotary.value("rope_theta", 10000.0);
  is_tied_ = config.value("tie_word_embeddings", false);
  for (const Json& id : config["eos_token_id"]) end_ids.push_back(id);

  const std::filesystem::path index = folder / "model.safetensors.index.json";
  for (const auto& [name, stored] : open_safetensors(exists(index) ? index : folder / "model.safetensors").tensors) {
    Tensor tensor = stored.load();
    const bool is_matrix = stored.type.rank() == 2;
    if (is_matrix && precision == "int8" && tensor.sizes()[1] % 32 == 0) {
      auto [steps, scales] = quantize_blocks(tensor);
      weights_[name] = {Parameter(std::move(steps), name), Parameter(std::move(scales), name).frozen()};
      continue;
    }
    if (tensor.dtype() != f32 && (!is_matrix || precision == "float32")) tensor = tensor.to(f32);
    weights_[name] = {Parameter(std::move(tensor), name).frozen(), {}};
  }
}

Value Llama::Weights::read(const Graph& graph, const Value& ids) const {
  const auto rows = [&](const Parameter& all) { return ids.defined() ? embedding(ids, all) : graph.read(all); };
  return scales.defined() ? dequantize_blocks(rows(elements), rows(scales)) : cast(rows(elements), f32);
}

const Llama::Weights& Llama::weights(const std::string& name) const {
  require(weights_.contains(name), "the model has no tensor {}", name);
  return weights_.at(name);
}

Value Llama::projected(const Value& x, const std::string& name) const {
  const Value bias = weights_.contains(name + ".bias") ? weights(name + ".bias").read(x.graph()) : Value();
  const Value y = linear(x, weights(name + ".weight").read(x.graph()), bias);
  const auto correction = adapter.corrections.find(name);
  return correction != adapter.corrections.end() ? y + correction->second(x) : y;
}

Value Llama::normalized(const Value& x, const std::string& name) const {
  return rms_norm(x, weights(name + ".weight").read(x.graph()), {.epsilon = epsilon_});
}

Value Llama::block(const Value& x, const Value& positions, int64_t layer, Cache* cache) const {
  const std::string name = "model.layers." + std::to_string(layer);
  const Value input = normalized(x, name + ".input_layernorm");
  const auto heads = [&](const char* matrix, int64_t count) {
    return transpose(reshape(projected(input, name + ".self_attn." + matrix), {x.dim(0), count, head_width_}),
                     {1, 0, 2});
  };
  const auto remembered = [&](const Value& rows, int64_t which) {
    if (cache == nullptr) return rows;
    const Parameter& array = cache->arrays[2 * layer + which];
    cache->updates += assign(array, dynamic_update_slice(array, rows, cache->position, 1));
    return cache->updates.next(array);
  };
  const Value q = rotary_embedding(heads("q_proj", heads_), positions, {rotary_base_});
  const Value k = remembered(rotary_embedding(heads("k_proj", key_heads_), positions, {rotary_base_}), 0);
  const Value v = remembered(heads("v_proj", key_heads_), 1);
  const Value mixed = attention(q, k, v, {.causal = true, .offset = cache != nullptr ? cache->position : Value()});
  const Value middle = x + projected(flatten(transpose(mixed, {1, 0, 2}), 1), name + ".self_attn.o_proj");
  const Value h = normalized(middle, name + ".post_attention_layernorm");
  return middle + projected(silu(projected(h, name + ".mlp.gate_proj")) * projected(h, name + ".mlp.up_proj"),
                            name + ".mlp.down_proj");
}

Llama::Cache Llama::new_cache(const Value& position, int64_t slots) const {
  Cache cache{{}, position, {}};
  for (int64_t k = 0; k < 2 * layers_; ++k)
    cache.arrays.emplace_back(Tensor(f32, {key_heads_, slots, head_width_}), "cache");
  return cache;
}

Value Llama::features(const Value& ids, Cache* cache, bool recomputes) const {
  Value x = weights("model.embed_tokens.weight").read(ids.graph(), ids), positions = arange(ids.graph(), ids.dim(0));
  if (cache != nullptr) positions += cache->position;
  for (int64_t layer = 0; layer < layers_; ++layer) {
    const auto next = [&](const Value& input) { return block(input, positions, layer, cache); };
    x = recomputes ? recompute(x, next)[0] : next(x);
  }
  return normalized(x, "model.norm");
}

Value Llama::logits(const Value& features) const {
  return projected(features, is_tied_ ? "model.embed_tokens" : "lm_head");
}

void Llama::adapt(const std::vector<std::string>& targets, int64_t rank, double alpha, const Rng& rng) {
  adapter.rank = rank;
  adapter.alpha = alpha;
  for (const std::string& target : targets) {
    const size_t before = adapter.corrections.size();
    for (const auto& [name, matrix] : weights_) {
      if (!name.starts_with("model.layers.") || !name.ends_with("." + target + ".weight")) continue;
      const TensorType type = matrix.elements.type();
      adapter.corrections.try_emplace(name.substr(0, name.rfind('.')), type.dim(1).value(), type.dim(0).value(), rank,
                                      rng, nn::LoRAOptions{alpha});
    }
    require(adapter.corrections.size() > before, "the model has no matrix {} to adapt", target);
  }
}

void Llama::load_adapter(const std::filesystem::path& folder) {
  Json config = read_json(folder / "adapter_config.json");
  require(config["peft_type"] == "LORA" && config["target_modules"].is_array() && config["use_rslora"] != true &&
              config["use_dora"] != true && config["alpha_pattern"].empty(),
          "{} holds no plain LoRA adapter with a list of target_modules", folder.string());
  adapt(config["target_modules"], config.at("r"), config.at("lora_alpha"), Rng(0));
  adapter.load_weights(folder / "adapter_model.safetensors");
}

}  // namespace example
