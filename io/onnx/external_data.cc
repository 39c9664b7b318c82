#include "weft/io/onnx/external_data.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>

#include "weft/core/error.h"
#include "weft/io/tensors/stored_tensor.h"

namespace weft::detail::onnx {
namespace {

namespace fs = std::filesystem;

// Tensors may share bytes, but a small file may not make us allocate without end.
constexpr int64_t max_reads_of_a_file = 4;

bool lies_in(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

fs::path resolved(const fs::path& model, const std::string& location) {
  const fs::path relative = fs::path(location).lexically_normal(), folder = fs::absolute(model).parent_path();
  require(!location.empty() && location.find('\0') == std::string::npos, "its external data has no valid location");
  const bool stays = relative.is_relative() && *relative.begin() != "..";
  const fs::path file = stays ? fs::canonical(folder / relative) : fs::path();
  // Hugging Face's cache links both the model and its data into one other folder.
  require(stays && (lies_in(file, fs::canonical(folder)) || file.parent_path() == fs::canonical(model).parent_path()),
          "its external data \"{}\" lies outside the model's folder", location);
  return file;
}

int64_t number_in(const std::map<std::string, std::string>& entries, const std::string& key, int64_t absent) {
  const auto found = entries.find(key);
  if (found == entries.end()) return absent;
  const std::string& text = found->second;
  int64_t number = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  require(number >= 0 && end == text.data() + text.size(), "its external data has the {} \"{}\"", key, text);
  return number;
}

}  // namespace

Tensor ExternalData::read(const std::map<std::string, std::string>& entries, DType dtype, const Sizes& sizes) {
  const std::string location = entries.contains("location") ? entries.at("location") : "";
  const int64_t bytes = byte_count(dtype, sizes), offset = number_in(entries, "offset", 0);
  require(number_in(entries, "length", bytes) == bytes, "its external data does not have the length {}", bytes);
  try {
    const fs::path path = resolved(model_path_, location);
    const auto size = static_cast<int64_t>(fs::file_size(path));
    require(bytes <= size - offset, "\"{}\" has {} bytes, too few for {} from {} on", location, size, bytes, offset);
    require((bytes_read_[path] += bytes) / max_reads_of_a_file <= size, "the tensors overlap in \"{}\"", location);

    Tensor tensor = Tensor::uninitialized(dtype, sizes);
    std::ifstream file(path, std::ios::binary);
    require(file.seekg(offset).read(reinterpret_cast<char*>(tensor.bytes().data()), bytes).good(),
            "its external data \"{}\" cannot be read", location);
    return tensor;
  } catch (const fs::filesystem_error& error) {
    fail("its external data \"{}\": {}", location, error.code().message());
  }
}

}  // namespace weft::detail::onnx
