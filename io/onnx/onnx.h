// ONNX models, in and out. A program that calls these links weft::onnx.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "weft/io/graph/graph_module.h"

namespace weft {

struct OnnxOptions {
  /// Inputs that become constants. One that gives a shape, axes or scales must, as ranks are known before the run.
  std::map<std::string, Tensor> constants{};
  /// Shapes for inputs, in place of those that the model declares.
  std::map<std::string, Shape> shapes{};
  /// Which initializers become Parameters; the others become constants. By default, floats with at least one axis.
  std::function<bool(const std::string& name, const TensorType& type)> is_parameter{};
};

/// Reads a model of opset 1 to 21 into a new graph. If it has ops that Weft lacks, the error lists them all.
GraphModule load_onnx(const std::string& path, const OnnxOptions& options = {});

/// Writes a model of opset 17 atomically, with the parameters' present values. Gradients export like any other value.
void save_onnx(const std::string& path, const GraphModule& module);

}  // namespace weft
