#include "tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <algorithm>
#include <queue>

#include <pcre2.h>
#include <utf8.h>

#include "json_file.h"

namespace example {

using weft::require;

class Tokenizer::Pattern {
 public:
  explicit Pattern(const std::string& text) : code_(nullptr, pcre2_code_free) {
    int problem = 0;
    size_t place = 0;
    code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), PCRE2_UTF | PCRE2_UCP, &problem,
                              &place, nullptr));
    require(code_ != nullptr, "the tokenizer's pattern {} is not valid", text);
  }

  /// The start and the end of the next match, or twice the end of the text.
  std::pair<size_t, size_t> find(std::string_view text, size_t start) const {
    const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(pcre2_match_data_create(1, nullptr),
                                                                               pcre2_match_data_free);
    const int status = pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), start,
                                   PCRE2_NOTEMPTY | PCRE2_NO_UTF_CHECK, match.get(), nullptr);
    require(status >= PCRE2_ERROR_NOMATCH, "the text is too much for the tokenizer's pattern");
    const size_t* bounds = pcre2_get_ovector_pointer(match.get());
    return status >= 0 ? std::pair(bounds[0], bounds[1]) : std::pair(text.size(), text.size());
  }

 private:
  std::unique_ptr<pcre2_code, void (*)(pcre2_code*)> code_;
};

namespace {

/// The file spells each byte as a printable character: itself, or else the next one from 256 on.
std::string bytes_of(const std::string& spelled) {
  static const std::map<char32_t, char> bytes = [] {
    std::map<char32_t, char> table;
    for (char32_t byte = 0, next = 256; byte < 256; ++byte) {
      const bool prints = (byte > ' ' && byte < 127) || (byte > 160 && byte != 173);
      table[prints ? byte : next++] = static_cast<char>(byte);
    }
    return table;
  }();
  std::string text;
  for (const char32_t character : utf8::utf8to32(spelled)) {
    const auto found = bytes.find(character);
    text += found != bytes.end() ? std::string(1, found->second) : utf8::utf32to8(std::u32string(1, character));
  }
  return text;
}

/// The parts of a stage, which may be a sequence of them.
Json parts_of(const Json& stage, const char* key) {
  return stage.is_null() ? Json::array() : stage.value(key, Json::array({stage}));
}

std::string pattern_of(const Json& part) {
  const std::string type = part.at("type");
  if (type == "Digits") return part.value("individual_digits", false) ? R"(\p{N})" : R"(\p{N}+)";
  if (type == "Split" && part.at("behavior") == "Isolated" && !part.value("invert", false))
    return part.at("pattern").at("Regex");
  require(type == "ByteLevel" && !part.value("add_prefix_space", false), "the pre-tokenizer {} is not supported",
          part.dump());
  return part.value("use_regex", true) ? R"('(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)"
                                       : "(*FAIL)";
}

}  // namespace

Tokenizer::Tokenizer(const std::filesystem::path& path) {
  Json file = read_json(path);
  const Json &model = file["model"], parts = parts_of(file["pre_tokenizer"], "pretokenizers");
  require(model.is_object() && model.value("type", "BPE") == "BPE" && file["normalizer"].is_null() && !parts.empty() &&
              parts.back().at("type") == "ByteLevel",
          "{}: only byte-level BPE without a normalizer is supported", path.string());
  prefers_whole_words_ = model.value("ignore_merges", false);
  for (const auto& entry : model.at("vocab").items())
    ids_[bytes_[entry.value()] = bytes_of(entry.key())] = entry.value();
  const auto id_of = [&](const std::string& spelled) {
    const auto found = ids_.find(bytes_of(spelled));
    require(found != ids_.end(), "{}: a merge needs \"{}\", which is no token", path.string(), spelled);
    return found->second;
  };
  for (const Json& pair : model.at("merges")) {
    const std::string both = pair.is_string() ? pair.get<std::string>()
                                              : pair.at(0).get<std::string>() + " " + pair.at(1).get<std::string>();
    const std::string left = both.substr(0, both.find(' ')), right = both.substr(both.find(' ') + 1);
    merges_.emplace(std::pair(id_of(left), id_of(right)), Merge{std::ssize(merges_), id_of(left + right)});
  }
  std::vector<std::string> added;
  for (const Json& token : file["added_tokens"])
    added_[bytes_[token.at("id")] = added.emplace_back(token.at("content"))] = token.at("id");
  std::ranges::sort(added, std::greater(), &std::string::size);
  std::string any_added = "(*FAIL)";
  for (const std::string& token : added) {
    any_added += '|';
    for (const char c : token)
      any_added += (std::ispunct(static_cast<unsigned char>(c)) != 0 ? "\\" : "") + std::string(1, c);
  }
  patterns_.push_back(std::make_shared<const Pattern>(any_added));
  for (const Json& part : parts) patterns_.push_back(std::make_shared<const Pattern>(pattern_of(part)));
  for (const Json& processor : parts_of(file["post_processor"], "processors")) {
    const Json start = processor.value("/single/0/SpecialToken/id"_json_pointer, Json());
    if (start.is_string())
      first_ids_ = processor.at("special_tokens").at(start.get<std::string>()).at("ids").get<std::vector<int64_t>>();
  }
}

std::vector<int64_t> Tokenizer::encode(const std::string& text) const {
  require(utf8::is_valid(text), "the text is not UTF-8");
  std::vector<int64_t> ids = first_ids_;
  split(text, 0, ids);
  return ids;
}

std::string Tokenizer::decode(int64_t id) const { return bytes_.contains(id) ? bytes_.at(id) : ""; }

void Tokenizer::split(std::string_view text, size_t stage, std::vector<int64_t>& ids) const {
  if (stage == patterns_.size()) return merge(text, ids);
  for (size_t done = 0; done < text.size();) {
    const auto [start, end] = patterns_[stage]->find(text, done);
    if (start > done) split(text.substr(done, start - done), stage + 1, ids);
    const std::string_view match = text.substr(start, end - start);
    if (end > start) stage == 0 ? ids.push_back(added_.at(std::string(match))) : split(match, stage + 1, ids);
    done = end;
  }
}

void Tokenizer::merge(std::string_view word, std::vector<int64_t>& ids) const {
  if (const auto whole = ids_.find(std::string(word)); prefers_whole_words_ && whole != ids_.end())
    return ids.push_back(whole->second);
  struct Symbol {
    int64_t id, before, after;
  };
  constexpr int64_t gone = -1;
  std::vector<Symbol> symbols;
  // As in Hugging Face's tokenizers, a byte that has no token is left out.
  for (const char byte : word) {
    if (const auto found = ids_.find({byte}); found != ids_.end())
      symbols.push_back({found->second, std::ssize(symbols) - 1, std::ssize(symbols) + 1});
  }
  const auto merge_at = [&](int64_t left) -> const Merge* {
    if (left < 0 || symbols[left].after == std::ssize(symbols)) return nullptr;
    const auto found = merges_.find({symbols[left].id, symbols[symbols[left].after].id});
    return found != merges_.end() ? &found->second : nullptr;
  };
  std::priority_queue<std::pair<int64_t, int64_t>, std::vector<std::pair<int64_t, int64_t>>, std::greater<>> by_rank;
  const auto offer = [&](int64_t left) {
    if (const Merge* found = merge_at(left)) by_rank.emplace(found->rank, left);
  };
  for (int64_t left = 0; left < std::ssize(symbols); ++left) offer(left);
  while (!by_rank.empty()) {
    const auto [rank, left] = by_rank.top();
    by_rank.pop();
    const Merge* found = merge_at(left);
    if (found == nullptr || found->rank != rank) continue;
    Symbol& right = symbols[symbols[left].after];
    symbols[left] = {found->id, symbols[left].before, right.after};
    right.id = gone;
    if (right.after < std::ssize(symbols)) symbols[right.after].before = left;
    offer(symbols[left].before);
    offer(left);
  }
  for (const Symbol& symbol : symbols) {
    if (symbol.id != gone) ids.push_back(symbol.id);
  }
}

}  // namespace example
