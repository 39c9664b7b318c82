#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

namespace example {

/// Byte-level byte-pair encoding, from Hugging Face's tokenizer.json.
class Tokenizer {
 public:
  /// Throws if the file asks for anything else.
  explicit Tokenizer(const std::filesystem::path& path);

  /// Throws unless the text is UTF-8.
  std::vector<int64_t> encode(const std::string& text) const;
  /// The bytes of a token, which may be a part of a character.
  std::string decode(int64_t id) const;

 private:
  class Pattern;
  struct Merge {
    int64_t rank, id;
  };

  void split(std::string_view text, size_t stage, std::vector<int64_t>& ids) const;
  void merge(std::string_view word, std::vector<int64_t>& ids) const;

  /// The first finds the added tokens. Each further one cuts the pieces of the one before around its matches.
  std::vector<std::shared_ptr<const Pattern>> patterns_;
  std::unordered_map<std::string, int64_t> ids_, added_;
  std::unordered_map<int64_t, std::string> bytes_;
  std::map<std::pair<int64_t, int64_t>, Merge> merges_;
  std::vector<int64_t> first_ids_;
  bool prefers_whole_words_;
};

}  // namespace example
