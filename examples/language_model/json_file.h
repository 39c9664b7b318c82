#pragma once

#include <filesystem>
#include <fstream>

#include <nlohmann/json.hpp>

#include <weft/weft.h>

namespace example {

using Json = nlohmann::json;

inline std::string read_text(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  weft::require(file.is_open() && !std::filesystem::is_directory(path), "cannot read {}", path.string());
  return {std::istreambuf_iterator<char>(file), {}};
}

inline Json read_json(const std::filesystem::path& path) {
  Json json = Json::parse(read_text(path), nullptr, false);
  weft::require(json.is_object(), "{} is not a JSON object", path.string());
  return json;
}

}  // namespace example
