// The files that the commands on models read and write.
#pragma once

#include "weft/io/graph/graph_module.h"
#include "weft/io/onnx/onnx.h"
#include "weft/io/tensors/safetensors.h"

namespace weft::tool {

/// A model's file, and the flags that say what to make of it.
struct ModelFlags {
  std::string path;
  std::vector<std::string> constants{};                          ///< NAME=FILE.npy, or FILE.safetensors
  std::vector<std::string> shapes{};                             ///< NAME=SIZE,SIZE,...
  std::vector<std::pair<std::string, std::string>> gradients{};  ///< Of what, and by what.
  std::vector<std::string> values{};                             ///< In place of its outputs.
  int64_t max_steps = OnnxOptions().max_steps;
};

/// Where the tensors for a model's inputs come from.
struct InputFlags {
  std::vector<std::string> files;  ///< NAME=FILE.npy, FILE.npy or FILE.safetensors
  std::vector<std::string> sizes;  ///< NAME=NUMBER, for the inputs that are made up.
  uint64_t seed = 0;
};

/// Whether the file's name ends so, in either case.
bool has_extension(const std::string& path, std::string_view extension);

/// A file that ends in ".onnx" is an ONNX model, and any other a saved graph.
GraphModule load_model(const ModelFlags& flags);
/// `sizes` are NAME=NUMBER, for a file that ends in ".c".
void save_model(const std::string& path, const GraphModule& model, const std::vector<std::string>& sizes = {});

/// A tensor for each input, all from the files.
std::vector<Tensor> given_inputs(const GraphModule& model, const std::vector<std::string>& files);
/// The same, but what the files lack is made up: floats are drawn from a normal distribution, and the rest are zeros.
std::vector<Tensor> given_or_made_up_inputs(const GraphModule& model, const InputFlags& flags);

}  // namespace weft::tool
