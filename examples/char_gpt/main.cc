// Trains a small GPT on the characters of a text file, saves it, and lets it write.
#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <set>

#include <utf8.h>

#include <weft/weft.h>

#include "common/command_line.h"
#include "gpt.h"

using namespace weft;
using example::context;
using example::Gpt;

namespace {

constexpr int64_t batch_size = 16;

struct Options {
  std::string text = "/usr/share/common-licenses/GPL-3", save = "char_gpt.safetensors", load, plot, prompt;
  int64_t steps = 600, length = 400, seed = 0;
  double temperature = 0.7;
};

/// The characters of UTF-8 text, without a byte-order mark, and with "\n" for each line end.
std::u32string characters_of(const std::string& bytes, const std::string& source) {
  require(utf8::is_valid(bytes) && bytes.find('\0') == std::string::npos, "{} is not UTF-8 text", source);
  std::u32string text;
  char32_t previous = 0;
  for (const char32_t c : utf8::utf8to32(bytes)) {
    if (c != U'\uFEFF' && (c != '\n' || previous != '\r')) text += c == '\r' ? U'\n' : c;
    previous = c;
  }
  return text;
}

std::u32string read_text(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  require(file && !std::filesystem::is_directory(path), "cannot read {}: it is not a readable file", path);
  return characters_of({std::istreambuf_iterator(file), {}}, path);
}

/// The place of each character in the alphabet, which is sorted.
std::vector<int64_t> ids_of(const std::u32string& text, const std::u32string& alphabet) {
  std::vector<int64_t> ids;
  for (const char32_t c : text) {
    const auto found = std::ranges::lower_bound(alphabet, c);
    if (found == alphabet.end() || *found != c)
      fail("the model's text has no \"{}\"", utf8::utf32to8(std::u32string{c}));
    ids.push_back(found - alphabet.begin());
  }
  return ids;
}

/// The loss on windows of the text that each run draws anew.
Value loss_on(const Gpt& model, const Value& text, const Rng& rng) {
  const Value starts = random_integers(text.graph(), rng, {batch_size, 1}, 0, text.dim(0) - context);
  const Value places = starts + arange(text.graph(), context);
  return cross_entropy(model(gather(text, places)), gather(text, places + 1));
}

void train(const Gpt& model, const std::vector<int64_t>& ids, const Options& options, const Rng& rng) {
  const std::span training = std::span(ids).first(ids.size() * 9 / 10),
                  held_out = std::span(ids).subspan(training.size());
  const optim::AdamW adam(model.parameters(), {.lr = 3e-3, .weight_decay = 0.1},
                          {.schedule = optim::warmup(30, optim::cosine_decay(options.steps)), .clip_norm = 1});
  const Value text = Graph().input("text", i64, {"length"}), loss = loss_on(model, text, rng);
  Program step = compile({text}, {loss}, {.updates = adam.minimize(loss)});
  Program score = compile({text}, {loss_on(nn::eval(model), text, rng)});

  nn::Curve curve{"training", {}};
  nn::Progress progress("training", options.steps, stdout);
  while (adam.steps() < options.steps) {
    progress.advance(curve.y.emplace_back(step(Tensor::over(training, {std::ssize(training)}))[0].item<double>()));
  }
  double total = 0;
  for (int k = 0; k < 10; ++k) total += score(Tensor::over(held_out, {std::ssize(held_out)}))[0].item<double>();
  std::printf("held-out loss: %.3f\n", total / 10);
  if (!options.plot.empty()) nn::save_plot(options.plot, {curve});
}

void sample(const Gpt& model, const std::u32string& alphabet, std::vector<int64_t> ids, const Options& options) {
  const Value window = Graph().input("window", i64, {1, "time"});
  const Value logits = select(nn::eval(model)(window), 1, -1);
  Program next = compile({window}, {random_categorical(logits / options.temperature, Rng(options.seed))});
  for (int64_t k = 0; k < options.length; ++k) {
    const int64_t time = std::min(context, std::ssize(ids));
    ids.push_back(next(Tensor::over(std::span(ids).last(time), {1, time}))[0].item<int64_t>());
  }
  std::u32string text;
  for (const int64_t id : ids) text += alphabet[id];
  std::puts(utf8::utf32to8(text).c_str());
}

/// By default, the alphabet's first character, which in most texts is a line end.
std::vector<int64_t> prompt_of(const Options& options, const std::u32string& alphabet) {
  const std::u32string prompt = characters_of(options.prompt, "the prompt");
  return prompt.empty() ? std::vector<int64_t>{0} : ids_of(prompt, alphabet);
}

void train_and_sample(const Options& options) {
  const std::u32string text = read_text(options.text);
  require(std::ssize(text) > 10 * context, "{} has {} characters, and needs more than {}", options.text, text.size(),
          10 * context);
  const std::set<char32_t> seen(text.begin(), text.end());
  const std::u32string alphabet(seen.begin(), seen.end());
  const std::vector<int64_t> prompt = prompt_of(options, alphabet);
  const Rng rng(options.seed);
  const Gpt model(std::ssize(alphabet), rng);
  train(model, ids_of(text, alphabet), options, rng);
  save_safetensors(options.save, model.state_dict(), {{"char_gpt", "1"}, {"alphabet", utf8::utf32to8(alphabet)}});
  std::printf("wrote %s\n", options.save.c_str());
  sample(model, alphabet, prompt, options);
}

void load_and_sample(const Options& options) {
  Safetensors file = load_safetensors(options.load);
  require(file.metadata["char_gpt"] == "1", "{} is not a char_gpt model of version 1", options.load);
  const std::u32string alphabet = characters_of(file.metadata["alphabet"], "the alphabet");
  const Gpt model(std::ssize(alphabet), Rng(0));
  model.load_state_dict(file.tensors);
  sample(model, alphabet, prompt_of(options, alphabet), options);
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  return example::run(argc, argv, "Trains a GPT on the characters of a text, saves it, and samples from it",
                      {{"text", &options.text, "A UTF-8 text file; its last tenth is held out"},
                       {"--steps", &options.steps, "Batches to train on"},
                       {"--save", &options.save, "The file for the model"},
                       {"--load", &options.load, "A saved model to sample from, without training"},
                       {"--plot", &options.plot, "An SVG file for the loss curve"},
                       {"--prompt", &options.prompt, "The start of the sample"},
                       {"--length", &options.length, "Characters to sample"},
                       {"--temperature", &options.temperature, "Lower keeps to likelier characters"},
                       {"--seed", &options.seed, "For the first weights, the batches and the sample"}},
                      [&] {
                        require(options.steps > 0 && options.temperature > 0,
                                "--steps and --temperature must be positive");
                        options.load.empty() ? train_and_sample(options) : load_and_sample(options);
                      });
}
