#include "weft/autograd/control/loop.h"

#include "weft/core/plan/liveness.h"

namespace weft::detail {
namespace {

TensorType stacked(TensorType type, const Dim& length) {
  type.shape.insert(type.shape.begin(), length);
  return type;
}

}  // namespace

void Loop::fields(Fields& f) {
  f.required("body", body);
  f.required("length", length);
  f("carried", carried);
  f("sliced", sliced);
  f("reverse", reverse);
  f("counter", counter);
  f("condition", condition);
  f("problem", problem);
  f("steps", steps);
  f("maps", maps);
}

std::vector<TensorType> Loop::infer(const InputTypes& inputs) const {
  const int64_t count = std::ssize(inputs);
  require(body != nullptr && std::ssize(body->inputs) == count && carried >= 0 && carried <= count && sliced >= 0 &&
              sliced <= count - carried && std::ssize(body->outputs) >= carried && !body->outputs.empty(),
          "its body does not fit {} inputs, of which {} are carried and {} sliced", count, carried, sliced);
  const std::vector<TensorType> arguments = body->types(body->inputs);
  const auto is_number = [&](int64_t input, DType dtype, int64_t first, int64_t end) {
    return input >= first && input < end && arguments[input] == TensorType{dtype, {}};
  };
  require(counter == -1 || is_number(counter, i64, 0, count), "its counter must be a 0-D int64 input");
  require(steps == -1 || is_number(steps, i64, carried + sliced, count), "its steps must be a 0-D int64 input");
  require(condition == -1 || (is_number(condition, boolean, 0, carried) && is_number(counter, i64, 0, carried) &&
                              !reverse && steps == -1),
          "its condition must be a carried 0-D bool of a loop that counts up");
  require(length.may_reach(0), "the length {} is negative", length);
  for (int64_t i = 0; i < count; ++i) {
    const TensorType expected = is_sliced(i) ? stacked(arguments[i], length) : arguments[i];
    require(types_may_equal(*inputs[i], expected), "an input is {}, but {} steps need {}", *inputs[i], length,
            expected);
  }

  std::vector<TensorType> outputs = body->types(results());
  for (int64_t k = 0; k < carried; ++k) {
    require(types_may_equal(outputs[k], *inputs[k]), "state {} is {}, but the body makes it {}", k, *inputs[k],
            outputs[k]);
    outputs[k] = *inputs[k];
  }
  for (size_t k = carried; k < outputs.size(); ++k) outputs[k] = stacked(outputs[k], length);
  return outputs;
}

std::vector<ValueId> Loop::results() const {
  std::vector<ValueId> all = body->outputs;
  all.insert(all.end(), body->inputs.begin(), body->inputs.begin() + carried);
  return all;
}

std::vector<bool> Loop::inputs_read(std::vector<bool> outputs) const {
  const std::vector<ValueId> all = results();
  std::vector<bool> inputs(body->inputs.size());
  // A carried value that one step reads must be computed by the step before, which may take further ones.
  for (bool grown = true; std::exchange(grown, false);) {
    std::vector<ValueId> roots;
    for (const int64_t input : {counter, condition, steps}) {
      if (input >= 0) roots.push_back(body->inputs[input]);
    }
    for (size_t k = 0; k < all.size(); ++k) {
      if (outputs[k]) roots.push_back(all[k]);
    }
    const Liveness live(Access::data(body->graph), roots);
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = live.is_read(body->inputs[i]);
    for (int64_t k = 0; k < carried; ++k) {
      grown = grown || (inputs[k] && !outputs[k]);
      inputs[k] = outputs[k] = inputs[k] || outputs[k];
    }
  }
  return inputs;
}

}  // namespace weft::detail
