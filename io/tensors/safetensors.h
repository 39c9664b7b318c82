// Hugging Face's safetensors format: named tensors, and text about them.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "weft/core/tensor/tensor.h"

namespace weft {

/// Tensors by name.
using NamedTensors = std::map<std::string, Tensor>;
/// Text by key.
using Metadata = std::map<std::string, std::string>;

/// What a safetensors file holds.
struct Safetensors {
  NamedTensors tensors;
  Metadata metadata;
};

/// A tensor that is still in its file, which stays open.
struct StoredTensor {
  TensorType type;
  /// Reads its bytes from an offset on.
  std::function<void(int64_t offset, std::span<std::byte> bytes)> read;
  /// Why it cannot be read, if its dtype is one that Weft lacks.
  std::string problem{};

  /// All of it. Throws if the file has been cut short since it was opened.
  Tensor load() const;
};

/// What the header of a safetensors file says.
struct OpenSafetensors {
  std::map<std::string, StoredTensor> tensors;
  Metadata metadata;
};

/// Like `load_safetensors`, but it reads no tensor yet, so that each can be converted before the next takes memory.
OpenSafetensors open_safetensors(const std::string& path);

/// Reads a file, after checking all of its header. A path that ends in ".json" is the index of a sharded model, such as
/// "model.safetensors.index.json", whose shards must lie in its folder or below it.
/// A tensor of a dtype that Weft lacks is listed, and throws when it is used.
Safetensors load_safetensors(const std::string& path);

/// Writes a file atomically. Equal contents give equal bytes. The format has every dtype but c128.
void save_safetensors(const std::string& path, const NamedTensors& tensors, const Metadata& metadata = {});

}  // namespace weft
