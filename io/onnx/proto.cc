#include "weft/io/onnx/proto.h"

#include <algorithm>
#include <climits>

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>
#include <onnx/onnx_pb.h>

#include "weft/core/graph/op/attributes.h"
#include "weft/io/onnx/external_data.h"
#include "weft/io/tensors/stored_tensor.h"

namespace weft::detail::onnx {
namespace {

namespace pb = ::ONNX_NAMESPACE;
using google::protobuf::io::CodedInputStream;

constexpr int64_t written_ir_version = 8;
constexpr int64_t max_parts = 2'000'000;
constexpr int max_nesting = 100;  // As in protobuf's parser.

/// In the order of `all_dtypes`.
constexpr std::array<int64_t, all_dtypes.size()> dtype_codes{
    pb::TensorProto::BOOL,  pb::TensorProto::INT8,   pb::TensorProto::UINT8,     pb::TensorProto::INT16,
    pb::TensorProto::INT32, pb::TensorProto::INT64,  pb::TensorProto::FLOAT16,   pb::TensorProto::BFLOAT16,
    pb::TensorProto::FLOAT, pb::TensorProto::DOUBLE, pb::TensorProto::COMPLEX64, pb::TensorProto::COMPLEX128};

/// Counts the messages and strings in a message of this type, each of which takes far more memory than its bytes.
/// What is broken it leaves to the parser.
void count_parts(CodedInputStream& in, const google::protobuf::Descriptor& type, int depth, int64_t& parts) {
  using Wire = google::protobuf::internal::WireFormatLite;
  require(depth <= max_nesting, "it is nested more than {} deep", max_nesting);
  for (uint32_t tag = in.ReadTag(); tag != 0; tag = in.ReadTag()) {
    const bool has_length = Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED;
    const google::protobuf::FieldDescriptor* field = type.FindFieldByNumber(Wire::GetTagFieldNumber(tag));
    if (has_length && ++parts > max_parts) fail("it has more than {} parts", max_parts);
    if (has_length && field != nullptr && field->message_type() != nullptr) {
      const CodedInputStream::Limit outer = in.ReadLengthAndPushLimit();
      count_parts(in, *field->message_type(), depth + 1, parts);
      in.PopLimit(outer);
    } else if (!Wire::SkipField(&in, tag)) {
      return;
    }
  }
}

template <class Message>
Message parsed(const std::string& path, std::string_view what) {
  InputFile file(path);
  require(file.remaining() <= INT_MAX, "it is past protobuf's limit of 2 GiB");
  const std::string bytes = file.read_text(file.remaining());
  CodedInputStream in(reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size()));
  int64_t parts = 0;
  count_parts(in, *Message::descriptor(), 0, parts);
  Message message;
  require(message.ParseFromString(bytes), "it is not an ONNX {}, or it is cut short", what);
  return message;
}

/// What `read` gives, or why it cannot.
template <class Result, class Read>
Result or_unreadable(const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    return Unreadable{error.what()};
  }
}

template <class T>
Bytes bytes_in(const google::protobuf::RepeatedField<T>& field) {
  return std::as_bytes(std::span(field.data(), field.size()));
}

Tensor tensor_of(DType dtype, const Sizes& sizes, Bytes bytes) {
  require(std::ssize(bytes) == byte_count(dtype, sizes), "{} takes {} bytes, not {}",
          TensorType{dtype, shape_of(sizes)}, byte_count(dtype, sizes), bytes.size());
  Tensor tensor = Tensor::uninitialized(dtype, sizes);
  std::ranges::copy(bytes, tensor.bytes().begin());
  return tensor;
}

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }
std::string qualified(const std::string& domain, const std::string& name) {
  return is_standard(domain) ? name : domain + "." + name;
}

int64_t opset_in(const google::protobuf::RepeatedPtrField<pb::OperatorSetIdProto>& imports) {
  const auto found = std::ranges::find_if(imports, is_standard, &pb::OperatorSetIdProto::domain);
  return found != imports.end() ? found->version() : 0;
}

/// The `metadata_props` of a message, which is an unknown field of this number to ONNX's older libraries.
template <class Message>
Notes notes_of(const Message& proto, int number) {
  Notes notes;
  const auto add = [&](const pb::StringStringEntryProto& entry) {
    notes[entry.key().substr(entry.key().rfind('.') + 1)] = entry.value();
  };
  if constexpr (requires { proto.metadata_props(); }) std::ranges::for_each(proto.metadata_props(), add);
  for (int k = 0; k < proto.unknown_fields().field_count(); ++k) {
    const google::protobuf::UnknownField& field = proto.unknown_fields().field(k);
    if (field.number() != number || field.type() != google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED) continue;
    if (pb::StringStringEntryProto entry; entry.ParseFromString(field.length_delimited())) add(entry);
  }
  return notes;
}

class Reader {
 public:
  explicit Reader(const std::string& path) : external_(path) {}

  /// From now on these nodes stand for the Identity nodes that have their outputs.
  void restore(std::vector<NodeProto> own_nodes) {
    for (NodeProto& own : own_nodes) {
      for (const std::string& output : own.outputs) replacements_[output];
      if (!own.outputs.empty()) replacements_[own.outputs[0]] = own;
    }
  }

  Tensor tensor(const pb::TensorProto& proto) {
    const DType dtype = dtype_with_code(proto.data_type());
    const Sizes sizes(proto.dims().begin(), proto.dims().end());
    if (proto.data_location() == pb::TensorProto::EXTERNAL || proto.has_raw_data()) {
      // Any byte but 0 is true.
      return dtype == boolean ? raw_tensor(proto, u8, sizes).to(boolean) : raw_tensor(proto, dtype, sizes);
    }
    if (real_dtype(dtype) == f32) return tensor_of(dtype, sizes, bytes_in(proto.float_data()));
    if (real_dtype(dtype) == f64) return tensor_of(dtype, sizes, bytes_in(proto.double_data()));
    if (dtype == i64) return tensor_of(dtype, sizes, bytes_in(proto.int64_data()));
    const Tensor words = tensor_of(i32, sizes, bytes_in(proto.int32_data()));
    return is_half(dtype) ? tensor_of(dtype, sizes, words.to(i16).bytes()) : words.to(dtype);
  }

  GraphProto graph(const pb::GraphProto& proto) {
    GraphProto graph;
    for (const auto& input : proto.input()) graph.inputs.push_back(value_info(input));
    for (const auto& output : proto.output()) graph.outputs.push_back(value_info(output));
    graph.notes = notes_of(proto, 16);
    std::map<std::string, Notes> notes;
    for (const auto& info : proto.value_info()) notes[info.name()] = notes_of(info, 4);
    for (const auto& stored : proto.initializer()) {
      const auto value = or_unreadable<decltype(Initializer::value)>([&] { return tensor(stored); });
      graph.initializers.push_back({stored.name(), value, {}, std::move(notes[stored.name()])});
    }
    for (const auto& stored : proto.sparse_initializer()) {
      graph.initializers.push_back({stored.values().name(), Unreadable{"Weft has no sparse tensors"}});
    }
    for (const auto& stored : proto.node()) {
      const bool may_stand_in = stored.op_type() == "Identity" && stored.output_size() == 1;
      auto own = replacements_.extract(may_stand_in ? stored.output(0) : "");
      if (own.empty()) graph.nodes.push_back(node(stored));
      if (!own.empty() && own.mapped()) graph.nodes.push_back(std::move(*own.mapped()));
    }
    return graph;
  }

  FunctionProto function(const pb::FunctionProto& proto) {
    FunctionProto function{{}, {proto.attribute().begin(), proto.attribute().end()}, opset_in(proto.opset_import())};
    for (const std::string& input : proto.input()) function.body.inputs.push_back({input});
    for (const std::string& output : proto.output()) function.body.outputs.push_back({output});
    for (const auto& stored : proto.node()) function.body.nodes.push_back(node(stored));
    return function;
  }

 private:
  Tensor raw_tensor(const pb::TensorProto& proto, DType dtype, const Sizes& sizes) {
    if (proto.data_location() != pb::TensorProto::EXTERNAL) return tensor_of(dtype, sizes, bytes_of(proto.raw_data()));
    std::map<std::string, std::string> entries;
    for (const auto& entry : proto.external_data()) entries[entry.key()] = entry.value();
    return external_.read(entries, dtype, sizes);
  }

  static ValueInfo value_info(const pb::ValueInfoProto& proto) {
    const pb::TypeProto::Tensor& type = proto.type().tensor_type();
    ValueInfo info{proto.name(), or_unreadable<decltype(ValueInfo::dtype)>([&] {
                     require(proto.type().has_tensor_type(), "Weft has only tensors: no sequences, maps or optionals");
                     return dtype_with_code(type.elem_type());
                   })};
    if (!type.has_shape()) return info;
    auto& shape = info.shape.emplace();
    // Besides leaving a size out, exporters write an unknown one as -1 or as "?".
    for (const auto& dim : type.shape().dim()) {
      std::optional<Dim>& size = shape.emplace_back();
      if (dim.has_dim_value() && dim.dim_value() >= 0) size = dim.dim_value();
      if (!dim.dim_param().empty() && dim.dim_param() != "?") size = dim.dim_param();
    }
    return info;
  }

  NodeProto node(const pb::NodeProto& proto) {
    NodeProto node{
        qualified(proto.domain(), proto.op_type()),     proto.name(), {proto.input().begin(), proto.input().end()},
        {proto.output().begin(), proto.output().end()}, {},           notes_of(proto, 9)};
    for (const auto& stored : proto.attribute()) {
      node.attributes.emplace(stored.name(), or_unreadable<Attribute>([&] { return attribute(stored); }));
    }
    return node;
  }

  // The first files had no `type`, so the field that is present decides.
  Attribute attribute(const pb::AttributeProto& proto) {
    using Type = pb::AttributeProto;
    const auto is = [&](Type::AttributeType type, bool present) {
      return proto.has_type() ? proto.type() == type : present;
    };
    if (!proto.ref_attr_name().empty()) return Reference{proto.ref_attr_name()};
    if (is(Type::INT, proto.has_i())) return proto.i();
    if (is(Type::FLOAT, proto.has_f())) return double{proto.f()};
    if (is(Type::STRING, proto.has_s())) return proto.s();
    if (is(Type::TENSOR, proto.has_t())) return tensor(proto.t());
    if (is(Type::GRAPH, proto.has_g())) return std::make_shared<const GraphProto>(graph(proto.g()));
    if (is(Type::INTS, proto.ints_size() > 0)) return Sizes(proto.ints().begin(), proto.ints().end());
    if (is(Type::FLOATS, proto.floats_size() > 0))
      return std::vector<double>(proto.floats().begin(), proto.floats().end());
    require(is(Type::STRINGS, proto.strings_size() > 0), "Weft has no attributes of its type");
    return std::vector<std::string>(proto.strings().begin(), proto.strings().end());
  }

  ExternalData external_;
  std::map<std::string, std::optional<NodeProto>> replacements_;
};

void write(const GraphProto& graph, pb::GraphProto& proto);

void write(const Tensor& tensor, pb::TensorProto& proto) {
  proto.set_data_type(static_cast<int32_t>(code_of(tensor.dtype())));
  proto.mutable_dims()->Add(tensor.sizes().begin(), tensor.sizes().end());
  proto.mutable_raw_data()->assign(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
}

void write(const ValueInfo& info, pb::ValueInfoProto& proto) {
  proto.set_name(info.name);
  pb::TypeProto::Tensor& type = *proto.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int32_t>(code_of(std::get<DType>(info.dtype))));
  pb::TensorShapeProto& shape = *type.mutable_shape();
  for (const std::optional<Dim>& size : info.shape.value()) {
    pb::TensorShapeProto::Dimension& dim = *shape.add_dim();
    if (size && size->is_constant()) dim.set_dim_value(size->value());
    if (const std::string* name = size ? name_of(*size) : nullptr) dim.set_dim_param(*name);
  }
}

void write(const Attribute& attribute, pb::AttributeProto& proto) {
  using Type = pb::AttributeProto;
  proto.set_type(std::visit(
      Overloaded{
          [&](int64_t integer) { return proto.set_i(integer), Type::INT; },
          [&](double number) { return proto.set_f(static_cast<float>(number)), Type::FLOAT; },
          [&](const std::string& text) { return proto.set_s(text), Type::STRING; },
          [&](const Sizes& list) { return proto.mutable_ints()->Add(list.begin(), list.end()), Type::INTS; },
          [&](const Tensor& tensor) { return write(tensor, *proto.mutable_t()), Type::TENSOR; },
          [&](const std::shared_ptr<const GraphProto>& body) { return write(*body, *proto.mutable_g()), Type::GRAPH; },
          [](const auto&) { return Type::UNDEFINED; }},
      attribute));
}

void write(const GraphProto& graph, pb::GraphProto& proto) {
  proto.set_name("graph");
  for (const ValueInfo& input : graph.inputs) write(input, *proto.add_input());
  for (const ValueInfo& output : graph.outputs) write(output, *proto.add_output());
  for (const Initializer& initializer : graph.initializers) {
    pb::TensorProto& stored = *proto.add_initializer();
    stored.set_name(initializer.name);
    write(std::get<Tensor>(initializer.value), stored);
  }
  for (const NodeProto& node : graph.nodes) {
    pb::NodeProto& stored = *proto.add_node();
    const size_t dot = node.op.rfind('.');
    if (dot != std::string::npos) stored.set_domain(node.op.substr(0, dot));
    stored.set_op_type(node.op.substr(dot + 1));
    stored.set_name(node.name);
    stored.mutable_input()->Add(node.inputs.begin(), node.inputs.end());
    stored.mutable_output()->Add(node.outputs.begin(), node.outputs.end());
    for (const auto& [name, value] : node.attributes) {
      pb::AttributeProto& attribute = *stored.add_attribute();
      attribute.set_name(name);
      write(value, attribute);
    }
  }
}

}  // namespace

int64_t code_of(DType dtype) { return dtype_codes[static_cast<size_t>(dtype)]; }

DType dtype_with_code(int64_t code) {
  const auto* found = std::ranges::find(dtype_codes, code);
  if (found != dtype_codes.end()) return all_dtypes[found - dtype_codes.begin()];
  const bool has_name = std::in_range<int>(code) && pb::TensorProto::DataType_IsValid(static_cast<int>(code));
  fail("Weft has no dtype {}",
       has_name ? pb::TensorProto::DataType_Name(static_cast<int>(code)) : message("of the number {}", code));
}

ModelProto read_model(const std::string& path) {
  const auto proto = parsed<pb::ModelProto>(path, "model");
  require(proto.has_graph(), "it is not an ONNX model: it has no graph");
  Reader reader(path);
  for (const pb::TrainingInfoProto& training : proto.training_info()) {
    if (training.algorithm().name() == own_name) reader.restore(Reader(path).graph(training.algorithm()).nodes);
  }
  // Opsets came with version 3 of the format.
  ModelProto model{reader.graph(proto.graph()), proto.opset_import().empty() ? 1 : opset_in(proto.opset_import())};
  model.producer = proto.producer_name();
  for (const pb::FunctionProto& function : proto.functions()) {
    const std::string name = qualified(function.domain(), function.name());
    require(model.functions.emplace(name, reader.function(function)).second, "the function {} is overloaded", name);
  }
  return model;
}

Tensor read_tensor_proto(const std::string& path) {
  return Reader(path).tensor(parsed<pb::TensorProto>(path, "tensor"));
}

std::string serialized(const ModelProto& model) {
  pb::ModelProto proto;
  proto.set_ir_version(written_ir_version);
  proto.set_producer_name(std::string(own_name));
  proto.add_opset_import()->set_version(model.opset);
  write(model.graph, *proto.mutable_graph());
  if (!model.own_nodes.empty()) {
    pb::OperatorSetIdProto& own_ops = *proto.add_opset_import();
    own_ops.set_domain(std::string(own_name));
    own_ops.set_version(1);
    pb::GraphProto& algorithm = *proto.add_training_info()->mutable_algorithm();
    write(GraphProto{{}, {}, {}, model.own_nodes}, algorithm);
    algorithm.set_name(std::string(own_name));
  }
  require(proto.ByteSizeLong() <= INT_MAX, "the model has {} bytes, past protobuf's limit of 2 GiB",
          proto.ByteSizeLong());
  return proto.SerializeAsString();
}

}  // namespace weft::detail::onnx
