// ONNX's messages as plain structs, so that only the files that read and write them include protobuf's headers.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "weft/core/tensor/tensor.h"

namespace weft::detail::onnx {

struct GraphProto;

/// Our name as a producer, and the domain of our own ops.
inline constexpr std::string_view own_name = "weft";

/// Metadata, by the part of each key that follows its last dot.
using Notes = std::map<std::string, std::string>;

/// Something that Weft cannot hold. It is an error only once it is used, so that unsupported ops are reported first.
struct Unreadable {
  std::string reason;
};

/// In the body of a function: the attribute that its caller gives under this name.
struct Reference {
  std::string name;
};

using Attribute = std::variant<int64_t, double, std::string, Sizes, std::vector<double>, std::vector<std::string>,
                               Tensor, std::shared_ptr<const GraphProto>, Reference, Unreadable>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct NodeProto {
  std::string op;  ///< Outside ONNX's own domain it is "domain.name".
  std::string name;
  std::vector<std::string> inputs, outputs;  ///< An empty name stands for an absent one.
  Attributes attributes;
  Notes notes{};
};

struct ValueInfo {
  std::string name;
  std::variant<DType, Unreadable> dtype = f32;
  /// Absent if even the rank is unknown. A size is absent if it has neither a value nor a name.
  std::optional<std::vector<std::optional<Dim>>> shape{};
};

struct Initializer {
  std::string name;
  std::variant<Tensor, Unreadable> value;
  std::optional<bool> is_trained{};  ///< Absent if the file does not tell.
  Notes notes{};
};

struct GraphProto {
  std::vector<ValueInfo> inputs, outputs;
  std::vector<Initializer> initializers;
  std::vector<NodeProto> nodes;
  Notes notes{};
};

struct FunctionProto {
  GraphProto body;
  std::vector<std::string> attributes;  ///< Those that have no default.
  int64_t opset = 0;                    ///< 0 if it uses none of ONNX's own ops.
};

struct ModelProto {
  GraphProto graph;
  int64_t opset = 0;  ///< 0 if it uses none of ONNX's own ops.
  std::map<std::string, FunctionProto> functions{};
  std::string producer{};
  /// For the writer: nodes that say how gradients pass. The graph has an Identity for each of their outputs, and they
  /// go into the model's `training_info`, which runtimes pass over. The reader puts them back in place.
  std::vector<NodeProto> own_nodes{};
};

/// The number that stands for a dtype in ONNX.
int64_t code_of(DType dtype);
DType dtype_with_code(int64_t code);

/// Reads a model with its external data. Errors leave naming the file to the caller.
ModelProto read_model(const std::string& path);
/// Reads a file of one TensorProto.
Tensor read_tensor_proto(const std::string& path);

std::string serialized(const ModelProto& model);

}  // namespace weft::detail::onnx
