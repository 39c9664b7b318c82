#include "weft/io/onnx/import/call.h"

#include <algorithm>

namespace weft::detail::onnx {

const Converters& converters() {
  static const Converters all = [] {
    Converters table;
    for (const auto add :
         {add_elementwise, add_shapes, add_indexing, add_reductions, add_products, add_layers, add_windows, add_resize,
          add_recurrent, add_loops, add_attention, add_signals, add_sequences}) {
      add(table);
    }
    return table;
  }();
  return all;
}

Values Converters::convert(const std::string& op, Call& call) const {
  const Converter& converter = table_.at(op);
  const bool takes_sequences = op.find("Sequence") != std::string::npos || op == "Identity";
  for (size_t k = 0; k < call.input_count(); ++k)
    require(!call.has(k) || !is_sequence(call[k]) || (takes_sequences && k == 0), "its input {} is a sequence", k);
  const DType floats = converter.is_composed ? call.widen() : f32;
  Values results = converter.one != nullptr ? Values{converter.one(call)} : converter.many(call);
  for (Value& result : results) {
    if (is_half(floats) && result.dtype() == f32) result = cast(result, floats);
  }
  return results;
}

DType Call::widen() {
  const auto first = std::ranges::find_if(inputs_, [](V input) { return input.defined() && is_float(input.dtype()); });
  const DType dtype = first != inputs_.end() ? first->dtype() : f32;
  if (is_half(dtype)) std::ranges::transform(inputs_, inputs_.begin(), widened);
  return dtype;
}

Value Call::requiring_zero(const Dim& excess, const std::string& problem, const Value& x) const {
  return excess == 0 ? x : apply_op(scope_.remember({excess, problem}), {x});
}

Shape Call::following_batch(const Value& x, const Shape& shape) const {
  return scope_.batch() ? scope_.batch()->followed(x.shape(), shape) : shape;
}

const Value& Call::operator[](size_t position) const {
  require(has(position), "its input {} is missing", position);
  return inputs_[position];
}

Values Call::inputs(size_t first) const {
  Values present;
  for (size_t position = first; position < inputs_.size(); ++position) present.push_back((*this)[position]);
  return present;
}

const KnownValues::Elements& Call::elements(size_t position) const {
  const KnownValues::Elements& elements = scope_.known()[(*this)[position]];
  if (const auto* unknown = std::get_if<KnownValues::Unknown>(&elements)) {
    fail("\"{}\" must be known before the run, but {}", node_.inputs[position], unknown->reason);
  }
  return elements;
}

Tensor Call::tensor(size_t position) const {
  // Optimising tools store every constant as an initializer, scales too.
  if (const auto* read = producer((*this)[position]).op.get_if<ReadOp>()) return read->parameter.value();
  const auto* tensor = std::get_if<Tensor>(&elements(position));
  require(tensor != nullptr, "\"{}\" may not depend on a named size", node_.inputs[position]);
  return *tensor;
}

Shape Call::sizes(size_t position) const {
  if (const auto* tensor = std::get_if<Tensor>(&elements(position))) return shape_of(tensor->to_vector<int64_t>());
  Shape sizes;
  for (const SizeNumber& number : std::get<std::vector<SizeNumber>>(elements(position))) {
    require(number.exponent.is_constant() && number.exponent.value() >= 0, "\"{}\" must hold whole numbers",
            node_.inputs[position]);
    sizes.push_back(number.floor());
  }
  return sizes;
}

std::optional<Tensor> Call::known(const Value& value) const {
  const auto* tensor = std::get_if<Tensor>(&scope_.known()[value]);
  return tensor != nullptr ? std::optional(*tensor) : std::nullopt;
}

Shape Call::sizes(std::string_view name, size_t position) const {
  if (const auto* listed = find<Sizes>(name)) return shape_of(*listed);
  return has(position) ? sizes(position) : Shape();
}

bool Call::knows(size_t position) const {
  return !std::holds_alternative<KnownValues::Unknown>(scope_.known()[(*this)[position]]);
}

const Attribute* Call::use(std::string_view name) const {
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) return nullptr;
  used_.insert(found->first);
  if (const auto* unreadable = std::get_if<Unreadable>(&found->second)) {
    fail("the attribute \"{}\": {}", name, unreadable->reason);
  }
  return &found->second;
}

int64_t Call::integer(std::string_view name, int64_t absent) const {
  const auto* found = find<int64_t>(name);
  return found != nullptr ? *found : absent;
}

double Call::real(std::string_view name, double absent) const {
  const auto* found = find<double>(name);
  return found != nullptr ? *found : absent;
}

std::string_view Call::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  const auto* given = find<std::string>(name);
  const auto* found = given != nullptr ? std::ranges::find(choices, *given) : choices.begin();
  if (found == choices.end()) fail("the {} \"{}\" is not supported, only {}", name, *given, choices);
  return *found;
}

Sizes Call::per_axis(std::string_view name, size_t count, int64_t absent) const {
  const auto* given = find<Sizes>(name);
  if (given == nullptr || given->empty()) return Sizes(count, absent);
  require(given->size() == count, "the attribute \"{}\" needs {} numbers, not {}", name, count, *given);
  for (const int64_t number : *given) {
    require(number >= 0 && number <= max_elements, "the attribute \"{}\" is out of range: {}", name, *given);
  }
  return *given;
}

void Call::require_all_used() const {
  for (const auto& [name, value] : attributes_) {
    // In opset 1 it was a hint to work in place.
    require(used_.contains(name) || name == "consumed_inputs", "the attribute \"{}\" is not supported", name);
  }
}

}  // namespace weft::detail::onnx
