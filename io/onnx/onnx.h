// ONNX models, in and out. A program that calls these links weft::onnx.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "weft/io/graph/graph_module.h"

namespace weft {

/// What `load_onnx` cannot learn from the file.
struct OnnxOptions {
  /// Inputs that become constants. One that gives a shape, axes or scales must, as ranks are known before the run.
  std::map<std::string, Tensor> constants{};
  /// Shapes for inputs, in place of those that the model declares. Another size for a fixed first axis frees the batch:
  /// reshapes follow it, and the error names any node that cannot.
  std::map<std::string, Shape> shapes{};
  /// Which initializers become Parameters; the others become constants. By default they are those that PyTorch or Weft
  /// recorded as parameters, and in a file without such a record the floats that have at least one axis.
  std::function<bool(const std::string& name, const TensorType& type)> is_parameter{};
  /// The most steps of a `Loop` whose trip count is absent or depends on data. More are an error of the run.
  int64_t max_steps = 10'000;
};

/// Reads a model of opset 1 to 29 into a new graph, where named sizes stay named. The module's `parameters()` are what
/// will train. Throws if the file is broken, or if it has ops that Weft lacks, and then lists them all.
GraphModule load_onnx(const std::string& path, const OnnxOptions& options = {});

/// Writes a model of opset 18 atomically, with the parameters' present values. Gradients export like any other value,
/// and `load_onnx` finds `stop_gradient`, frozen weights and custom gradients again. Throws, and writes nothing, if the
/// module has complex numbers, an op without a decomposition, or updates, as batch normalization has in training.
void save_onnx(const std::string& path, const GraphModule& module);

}  // namespace weft
