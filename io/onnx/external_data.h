#pragma once

#include <map>
#include <string>

#include "weft/core/tensor/tensor.h"

namespace weft::detail::onnx {

/// Reads the tensors that a model keeps in other files, which must lie in its folder or below.
class ExternalData {
 public:
  explicit ExternalData(std::string model_path) : model_path_(std::move(model_path)) {}

  /// `entries` has the "location", and may have the "offset" and the "length".
  Tensor read(const std::map<std::string, std::string>& entries, DType dtype, const Sizes& sizes);

 private:
  std::string model_path_;
  std::map<std::string, int64_t> bytes_read_;
};

}  // namespace weft::detail::onnx
