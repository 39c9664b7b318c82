// Generates text with a pretrained Llama-style model, and fine-tunes it on a text file with LoRA.
#include <chrono>
#include <cmath>
#include <cstdio>
#include <sstream>

#include <utf8.h>

#include "common/command_line.h"
#include "json_file.h"
#include "llama.h"
#include "tokenizer.h"

using namespace weft;
using example::Llama;
using example::Tokenizer;

namespace {

struct Options {
  std::string folder, precision = "stored", prompt, adapter, train, save, score, dump, targets = "q_proj,v_proj",
                      recompute = "no";
  int64_t tokens = 64, slots = 0, top_k = 40, seed = 0, steps = 50, length = 256, rank = 8;
  double temperature = 0.7, top_p = 0.95, rate = 1e-3;
};

using Ids = std::vector<int64_t>;

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

/// Windows of `length` tokens and the one that follows them. Only a text that is shorter has a shorter one.
std::vector<Tensor> windows_of(const Tokenizer& tokenizer, const std::string& path, int64_t length) {
  std::string text = example::read_text(path);
  if (utf8::starts_with_bom(text)) text.erase(0, 3);
  const Ids ids = tokenizer.encode(text);
  length = std::min(length, std::ssize(ids) - 1);
  require(length > 0, "{} needs two tokens or more, and --length one or more", path);
  std::vector<Tensor> windows;
  for (auto start = ids.begin(); ids.end() - start > length; start += length)
    windows.push_back(Tensor::from(Ids(start, start + length + 1)));
  return windows;
}

Value loss_of(const Llama& model, const Value& window, bool recomputes = false) {
  return cross_entropy(model.logits(model.features(slice(window, 0, -1), nullptr, recomputes)), slice(window, 1, {}));
}

void train(Llama& model, const Tokenizer& tokenizer, const Options& options) {
  require(!options.save.empty(), "--train needs --save, a folder for the adapter");
  const std::vector<Tensor> windows = windows_of(tokenizer, options.train, options.length);
  std::filesystem::create_directories(options.save);
  std::vector<std::string> targets;
  std::istringstream list(options.targets);
  for (std::string target; std::getline(list, target, ',');) targets.push_back(target);
  if (options.adapter.empty())
    model.adapt(targets, options.rank, 2.0 * static_cast<double>(options.rank), Rng(options.seed));
  const Value window = Graph().input("window", i64, {"length"}),
              loss = loss_of(model, window, options.recompute == "yes");
  const optim::Adam adam(model.adapter.parameters(), {.lr = options.rate});
  Program step = compile({window}, {loss}, {.updates = adam.minimize(loss)});
  std::vector<double> losses;
  const double start = now();
  nn::Progress progress("fine-tuning", options.steps);
  for (int64_t done = 0; done < options.steps; ++done) {
    progress.advance(losses.emplace_back(step(windows[done % windows.size()])[0].item<double>()));
    require(std::isfinite(losses.back()), "the loss is {}; try a smaller --rate", losses.back());
  }
  model.adapter.save(options.save, options.folder);
  save_npy(options.save + "/losses.npy", Tensor::from(losses));
  std::fprintf(stderr, "saved %s after %.1f s\n", options.save.c_str(), now() - start);
}

void score(const Llama& model, const Tokenizer& tokenizer, const Options& options) {
  const std::vector<Tensor> windows = windows_of(tokenizer, options.score, options.length);
  const Value window = Graph().input("window", i64, {"length"});
  Program loss = compile({window}, {loss_of(model, window)});
  double total = 0;
  for (const Tensor& ids : windows) total += loss(ids)[0].item<double>();
  std::printf("perplexity %.4f\n", std::exp(total / static_cast<double>(windows.size())));
}

void generate(const Llama& model, const Tokenizer& tokenizer, const Options& options) {
  Ids fresh = tokenizer.encode(options.prompt);
  require(!fresh.empty(), "the prompt has no tokens");
  const Graph graph;
  const Value ids = graph.input("ids", i64, {"count"}), position = graph.input("position", i64, {});
  if (!options.dump.empty()) {
    const Tensor logits = compile({ids}, {model.logits(model.features(ids))})(Tensor::from(fresh))[0];
    save_safetensors(options.dump, {{"ids", Tensor::from(fresh)}, {"logits", logits}});
  }
  Llama::Cache cache = model.new_cache(position, std::max(options.slots, std::ssize(fresh) + options.tokens));
  const Value last = model.logits(select(model.features(ids, &cache), 0, -1));
  const Value next = random_categorical(last, Rng(options.seed), {options.temperature, options.top_k, options.top_p});
  Program step = compile({ids, position}, {next}, {.updates = cache.updates});
  std::fputs(options.prompt.c_str(), stdout);
  std::vector<double> seconds;
  for (int64_t done = 0, place = 0; done < options.tokens; ++done) {
    const double start = now();
    const auto id = step(Tensor::from(fresh), Tensor::full(i64, {}, place))[0].item<int64_t>();
    seconds.push_back(now() - start);
    if (std::ranges::count(model.end_ids, id) > 0) break;
    const std::string text = tokenizer.decode(id);
    std::fwrite(text.data(), 1, text.size(), stdout);
    std::fflush(stdout);
    place += std::ssize(std::exchange(fresh, {id}));
  }
  std::puts("");
  std::ranges::sort(seconds);
  if (!seconds.empty()) std::fprintf(stderr, "%.2f ms a token, in the median\n", 1e3 * seconds[seconds.size() / 2]);
}

}  // namespace

int main(int argc, char** argv) {
  Options o;
  return example::run(
      argc, argv, "Generates text with a Llama-style model, and fine-tunes it with LoRA",
      {{"folder", &o.folder, "The model: config.json, tokenizer.json and model.safetensors"},
       {"--weights", &o.precision, "How to hold the matrices", {"stored", "float32", "int8"}},
       {"--adapter", &o.adapter, "A folder with a LoRA adapter to start from"},
       {"--prompt", &o.prompt, "Text to go on from"},
       {"--tokens", &o.tokens, "The most tokens to generate"},
       {"--slots", &o.slots, "The least tokens that the cache holds"},
       {"--temperature", &o.temperature, "0 takes the likeliest token"},
       {"--top-k", &o.top_k, "Draw among so many tokens; 0 is all"},
       {"--top-p", &o.top_p, "Draw among the tokens that have this share of the probability"},
       {"--seed", &o.seed, "Of the draws, and of a new adapter"},
       {"--dump", &o.dump, "A safetensors file for the prompt's ids and logits"},
       {"--score", &o.score, "A text file to print the perplexity of"},
       {"--train", &o.train, "A text file to fine-tune on"},
       {"--save", &o.save, "A folder for the adapter and its losses"},
       {"--steps", &o.steps, "Of training"},
       {"--length", &o.length, "The tokens of a step"},
       {"--rate", &o.rate, "Adam's learning rate"},
       {"--rank", &o.rank, "Of a new adapter"},
       {"--targets", &o.targets, "The matrices that a new adapter corrects"},
       {"--recompute", &o.recompute, "Compute each layer again for its gradient, which saves memory", {"no", "yes"}}},
      [&] {
        require(!o.folder.empty() && !(o.prompt + o.train + o.score).empty(),
                "give a model's folder, and --prompt, --train or --score");
        const Tokenizer tokenizer(o.folder + "/tokenizer.json");
        Llama model(o.folder, o.precision);
        if (!o.adapter.empty()) model.load_adapter(o.adapter);
        if (!o.train.empty()) train(model, tokenizer, o);
        if (!o.score.empty()) score(model, tokenizer, o);
        if (!o.prompt.empty()) generate(model, tokenizer, o);
      });
}
