#pragma once

#include "weft/io/onnx/proto.h"

namespace weft::detail::onnx {

/// Sets `Initializer::is_trained` where the model's exporter has recorded it. PyTorch's exporters also merge equal
/// tensors and untie tied ones, which inference cannot tell but training can, so both are undone.
void recover_parameters(ModelProto& model);

}  // namespace weft::detail::onnx
