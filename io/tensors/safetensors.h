// Hugging Face's safetensors format: named tensors, and text about them.
#pragma once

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

/// Reads a file, after checking all of its header. A path that ends in ".json" is the index of a sharded model, such as
/// "model.safetensors.index.json", whose shards must lie in its folder or below it.
/// A tensor of a dtype that Weft lacks is listed, and throws when it is used.
Safetensors load_safetensors(const std::string& path);

/// Writes a file atomically. Equal contents give equal bytes. The format has every dtype but c128.
void save_safetensors(const std::string& path, const NamedTensors& tensors, const Metadata& metadata = {});

}  // namespace weft
