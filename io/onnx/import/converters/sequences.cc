// Sequences whose length is known as the model is read.

#include "weft/io/onnx/import/call.h"

namespace weft::detail::onnx {
namespace {

/// Holds the elements as its inputs, after one that stands for none.
struct Sequence {
  static constexpr auto signature = "sequence(elements...) -> y";
  TensorType infer(const InputTypes& /*inputs*/) const { return {}; }
};

Value sequence_of(C c, Values elements) {
  elements.insert(elements.begin(), zeros(c.graph(), {}));
  return apply_op(Sequence{}, elements);
}

Values elements_of(C c) {
  require(is_sequence(c[0]), "its first input is no sequence");
  return values_of(c.graph(), {producer(c[0]).inputs.begin() + 1, producer(c[0]).inputs.end()});
}

/// The place that an input names, among `places`. By default it is the last.
Values::iterator place_in(Values& elements, C c, size_t input, int64_t places) {
  const int64_t given = c.has(input) ? c.tensor(input).item<int64_t>() : places - 1;
  const int64_t place = given < 0 ? given + std::ssize(elements) : given;
  require(place >= 0 && place < places, "the position {} is out of range for {} elements", given, elements.size());
  return elements.begin() + place;
}

Value split_to_sequence(C c) {
  constexpr int64_t most_elements = 100'000;
  const int64_t axis = c.integer("axis", 0);
  const bool keeps_axis = c.flag("keepdims", true) || c.has(1);
  Shape sections = c.has(1) ? c.sizes(1) : Shape{1};
  if (!c.has(1) || c[1].rank() == 0) {
    const Dim size = sections[0], count = (c[0].dim(axis) + size - 1) / size;
    require(count.is_constant() && count.value() >= 0 && count.value() <= most_elements,
            "it would have {} elements, and needs a fixed number up to {}", count, most_elements);
    sections.assign(count.value(), size);
    if (count != 0) sections.back() = c[0].dim(axis) - (count - 1) * size;
  }
  Values parts = sections.empty() ? Values() : split(c[0], sections, axis);
  for (Value& part : parts) part = keeps_axis ? part : squeeze(part, axis);
  return sequence_of(c, parts);
}

}  // namespace

bool is_sequence(V x) { return x.defined() && producer(x).op.get_if<Sequence>() != nullptr; }

void add_sequences(Converters& table) {
  table.add("SequenceEmpty", [](C c) { return c.ignore("dtype"), sequence_of(c, {}); });
  table.add("SequenceConstruct", [](C c) { return sequence_of(c, c.inputs()); });
  table.add("SplitToSequence", split_to_sequence);
  table.add("SequenceLength", [](C c) { return size_value(c.graph(), elements_of(c).size()); });
  table.add("SequenceAt", [](C c) {
    Values elements = elements_of(c);
    return *place_in(elements, c, 1, std::ssize(elements));
  });
  table.add("SequenceInsert", [](C c) {
    Values elements = elements_of(c);
    elements.insert(place_in(elements, c, 2, std::ssize(elements) + 1), c[1]);
    return sequence_of(c, elements);
  });
  table.add("SequenceErase", [](C c) {
    Values elements = elements_of(c);
    elements.erase(place_in(elements, c, 1, std::ssize(elements)));
    return sequence_of(c, elements);
  });
  table.add("ConcatFromSequence", [](C c) {
    return c.flag("new_axis") ? stack(elements_of(c), c.get<int64_t>("axis"))
                              : concat(elements_of(c), c.get<int64_t>("axis"));
  });
}

}  // namespace weft::detail::onnx
