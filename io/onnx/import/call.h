// What the converter of an ONNX op is given, and the table of converters.
#pragma once

#include <set>

#include "weft/io/onnx/import/scope.h"
#include "weft/ops/builtin.h"

namespace weft::detail::onnx {

/// One node, with its inputs converted already. An attribute that its converter never asks for is an error, so that
/// none can be overlooked.
class Call {
 public:
  Call(const NodeProto& node, Attributes attributes, Values inputs, GraphImport& scope)
      : node_(node), attributes_(std::move(attributes)), inputs_(std::move(inputs)), scope_(scope) {}

  int64_t opset() const { return scope_.opset(); }
  const Graph& graph() const { return scope_.graph(); }
  const OnnxOptions& options() const { return scope_.options(); }
  /// The generator of the model's random ops.
  const Rng& rng() const { return scope_.rng(); }

  /// An input that must be present.
  const Value& operator[](size_t position) const;
  /// An input, undefined if it is absent.
  Value optional(size_t position) const { return has(position) ? inputs_[position] : Value(); }
  bool has(size_t position) const { return position < inputs_.size() && inputs_[position].defined(); }
  /// All inputs from `first` on, which must be present.
  Values inputs(size_t first = 0) const;
  size_t input_count() const { return inputs_.size(); }
  size_t output_count() const { return node_.outputs.size(); }

  /// The elements of an input that must be known before the run. Only those of `sizes` may depend on named sizes.
  Tensor tensor(size_t position) const;
  Shape sizes(size_t position) const;
  bool knows(size_t position) const;
  /// The elements of any value, if they are known before the run.
  std::optional<Tensor> known(const Value& value) const;
  /// A list that is an attribute in old opsets and an input in new ones. Empty if it is neither.
  Shape sizes(std::string_view name, size_t position) const;
  Sizes integers(std::string_view name, size_t position) const { return sizes_of(sizes(name, position)); }

  /// An attribute, or null.
  template <class T>
  const T* find(std::string_view name) const {
    const Attribute* attribute = use(name);
    require(attribute == nullptr || std::holds_alternative<T>(*attribute), "the attribute \"{}\" has the wrong type",
            name);
    return std::get_if<T>(attribute);
  }
  /// An attribute that must be present.
  template <class T>
  const T& get(std::string_view name) const {
    const T* found = find<T>(name);
    require(found != nullptr, "the attribute \"{}\" is missing", name);
    return *found;
  }
  int64_t integer(std::string_view name, int64_t absent) const;
  bool flag(std::string_view name, bool absent = false) const { return integer(name, absent ? 1 : 0) != 0; }
  double real(std::string_view name, double absent) const;
  DType dtype(std::string_view name, DType absent) const { return dtype_with_code(integer(name, code_of(absent))); }
  /// A text attribute that must be one of `choices`. The first is the default.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> choices) const;
  /// One number for each of `count` axes.
  Sizes per_axis(std::string_view name, size_t count, int64_t absent) const;
  /// Declares that an attribute has no bearing on the results.
  void ignore(std::string_view name) const { use(name); }
  void require_all_used() const;

  /// Converts a subgraph, applied to `arguments`. It may use the values of the graphs around it.
  Values run(const GraphProto& body, const Values& arguments) const { return scope_.run_inner(body, arguments); }

  /// x, but a plan is refused with this problem unless its sizes make `excess` zero.
  Value requiring_zero(const Dim& excess, const std::string& problem, const Value& x) const;
  /// What a constant shape for x becomes if the batch has been freed.
  Shape following_batch(const Value& x, const Shape& shape) const;
  /// If its first float input has 16 bits, makes all such inputs float32. Returns the dtype that it had.
  DType widen();

 private:
  const Attribute* use(std::string_view name) const;
  const KnownValues::Elements& elements(size_t position) const;

  const NodeProto& node_;
  Attributes attributes_;
  Values inputs_;
  GraphImport& scope_;
  mutable std::set<std::string_view> used_;
};

using C = const Call&;

class Converters {
 public:
  void add(const std::string& op, Value (*convert)(C)) { table_[op].one = convert; }
  void add(const std::string& op, Values (*convert)(C)) { table_[op].many = convert; }
  /// For an op that takes several steps. Between them 16-bit floats would round and overflow, so it gets float32.
  template <class Convert>
  void add_composed(const std::string& op, Convert convert) {
    add(op, convert);
    table_[op].is_composed = true;
  }

  bool contains(const std::string& op) const { return table_.contains(op); }
  Values convert(const std::string& op, Call& call) const;

 private:
  struct Converter {
    Value (*one)(C) = nullptr;
    Values (*many)(C) = nullptr;
    bool is_composed = false;
  };

  std::map<std::string, Converter> table_;
};

const Converters& converters();

void add_elementwise(Converters& table);
void add_shapes(Converters& table);
void add_indexing(Converters& table);
void add_reductions(Converters& table);
void add_products(Converters& table);
void add_layers(Converters& table);
void add_windows(Converters& table);
void add_resize(Converters& table);
void add_recurrent(Converters& table);
void add_loops(Converters& table);
void add_attention(Converters& table);
void add_signals(Converters& table);
void add_sequences(Converters& table);

/// x in float32 if it has 16-bit floats.
inline Value widened(V x) { return x.defined() && is_half(x.dtype()) ? cast(x, f32) : x; }
/// The one size that an input holds.
inline Dim one_size(C c, size_t position) {
  const Shape sizes = c.sizes(position);
  require(sizes.size() == 1, "its input {} must be one number, not {}", position, sizes);
  return sizes[0];
}
/// A value with one element, as 0-D.
inline Value as_scalar(V x) { return reshaped(x, {}); }
/// A 1-D value with axes of size 1 after it, so that it meets `axis` of a value of this rank.
inline Value along(V x, int64_t axis, int64_t rank) {
  return reshaped(x, joined({x.type().count()}, Shape(rank - axis - 1, 1)));
}
/// 8-bit integers less their zero point, which may be absent, as int16.
Value centred_integers(V x, V zero_point);
/// The product of such matrices, in int32.
Value integer_product(V x, V y);
/// Whether it stands for a sequence, which exists only while a model is converted.
bool is_sequence(V x);
Value softsign(V x);
/// The pth root of the sum of the pth powers of magnitudes.
Value lp_norm(V x, int64_t p, const Axes& axes, bool keepdim);

}  // namespace weft::detail::onnx
