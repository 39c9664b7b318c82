#include "weft/core/graph/op/attributes.h"

#include <algorithm>

#include "weft/core/graph/rewrite.h"

namespace weft::detail {
namespace {

using FunctionPointer = std::shared_ptr<const Function>;

// Larger constants are told apart by address, which spares reading them.
constexpr size_t compared_constant_bytes = 256;

void append_tensor(const Tensor& tensor, std::string& key) {
  append_bytes(tensor.dtype(), key);
  append_sizes(tensor.sizes(), key);
  const std::span<const std::byte> bytes = tensor.bytes();
  if (bytes.size() > compared_constant_bytes) return append_bytes(bytes.data(), key);
  key.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

bool mentions_sizes(const Field& field) {
  return std::visit(
      Overloaded{[](Dim* dim) { return !dim->is_constant(); }, [](Shape* shape) { return !is_constant(*shape); },
                 [](FunctionPointer*) { return true; }, [](auto) { return false; }},
      field.target);
}

}  // namespace

std::string value_text(const Field& field) {
  return std::visit(
      Overloaded{[](Choice choice) { return std::string(choice.names[*choice.index]); },
                 []<class T>(std::optional<T>* value) { return *value ? text_of(**value) : "none"; },
                 [](std::string* text) { return "\"" + *text + "\""; },
                 [](FunctionPointer*) { return std::string("subgraph"); }, [](auto* value) { return text_of(*value); }},
      field.target);
}

void append_sizes(const Sizes& sizes, std::string& key) {
  append_bytes(sizes.size(), key);
  for (const int64_t size : sizes) append_bytes(size, key);
}

void append_identity(const Op& op, std::string& key) {
  append_bytes(&op.signature(), key);
  const auto append = Overloaded{[&](Choice choice) { append_bytes(*choice.index, key); },
                                 [&](Scalar* scalar) {
                                   append_bytes(scalar->as<int64_t>(), key);
                                   append_bytes(scalar->as<std::complex<double>>(), key);
                                 },
                                 [&](Dim* dim) { append_bytes(dim->value(), key); },
                                 [&](std::string* text) {
                                   append_bytes(text->size(), key);
                                   key += *text;
                                 },
                                 [&](Sizes* sizes) { append_sizes(*sizes, key); },
                                 [&](Shape* shape) { append_sizes(sizes_of(*shape), key); },
                                 [&](std::optional<Axes>* axes) {
                                   append_bytes(axes->has_value(), key);
                                   if (*axes) append_sizes(**axes, key);
                                 },
                                 [&](std::optional<double>* number) {
                                   append_bytes(number->has_value(), key);
                                   append_bytes(number->value_or(0), key);
                                 },
                                 [&](Tensor* tensor) { append_tensor(*tensor, key); },
                                 [&](FunctionPointer* function) { append_bytes((*function)->serial, key); },
                                 [&](auto* plain) { append_bytes(*plain, key); }};
  for (const Field& field : op.fields()) std::visit(append, field.target);
}

bool has_subgraph(const Op& op) {
  return std::ranges::any_of(op.fields(),
                             [](const Field& field) { return std::holds_alternative<FunctionPointer*>(field.target); });
}

Op with_sizes(const Op& op, const SizeBindings& bindings) {
  if (!std::ranges::any_of(op.fields(), mentions_sizes)) return op;
  const auto bind = Overloaded{[&](Dim* dim) { *dim = evaluate(*dim, bindings); },
                               [&](Shape* shape) {
                                 for (Dim& dim : *shape) dim = evaluate(dim, bindings);
                               },
                               [&](FunctionPointer* function) {
                                 *function = std::make_shared<const Function>(rewrite(
                                     **function, {[&](const Op& inner) { return with_sizes(inner, bindings); }}));
                               },
                               [](auto) {}};
  return op.edited([&](const Field& field) { std::visit(bind, field.target); });
}

Op with_dtypes(const Op& op, DType (*replace)(DType)) {
  const auto change = Overloaded{[&](DType* dtype) { *dtype = replace(*dtype); },
                                 [&](Tensor* tensor) { *tensor = tensor->to(replace(tensor->dtype())); },
                                 [&](FunctionPointer* function) {
                                   *function = std::make_shared<const Function>(rewrite(
                                       **function, {[&](const Op& inner) { return with_dtypes(inner, replace); }}));
                                 },
                                 [](auto) {}};
  return op.edited([&](const Field& field) { std::visit(change, field.target); });
}

}  // namespace weft::detail
