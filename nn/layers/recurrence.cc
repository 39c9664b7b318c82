#include "weft/nn/layers/recurrence.h"

#include "weft/autograd/control/scan.h"
#include "weft/core/graph/function.h"
#include "weft/ops/ops.h"

namespace weft::detail {
namespace {

using V = const Value&;

Values lstm_step(V drive, V feedback, V c) {
  const Values gates = split(drive + feedback, Shape(4, c.dim(1)), 1);
  const Value next = sigmoid(gates[1]) * c + sigmoid(gates[0]) * tanh(gates[2]);
  return {sigmoid(gates[3]) * tanh(next), next};
}

Values gru_step(V drive, V feedback, V h) {
  const Values a = split(drive, Shape(3, h.dim(1)), 1), b = split(feedback, Shape(3, h.dim(1)), 1);
  const Value candidate = tanh(a[2] + sigmoid(a[0] + b[0]) * b[2]);
  return {candidate + sigmoid(a[1] + b[1]) * (h - candidate)};
}

/// `inputs` are those of `recur`, with a constant length.
Values unrolled(const Values& inputs, bool reverse) {
  const Value &drive = inputs[0], &weight = inputs[1], &bias = inputs[2];
  Values states(inputs.begin() + 3, inputs.end());
  const int64_t length = drive.dim(0).value();
  const Values drives = length > 0 ? split(drive, Shape(length, 1)) : Values();
  Values outputs(length);
  for (int64_t step = 0; step < length; ++step) {
    const int64_t time = reverse ? length - 1 - step : step;
    const auto cell = states.size() == 2 ? lstm_step : gru_step;
    states = cell(squeeze(drives[time], {0}), linear(states[0], weight, bias), states.back());
    outputs[time] = states[0];
  }
  const Value& h = states[0];
  states.insert(states.begin(), length > 0 ? stack(outputs) : zeros(h.graph(), {0, h.dim(0), h.dim(1)}, h.dtype()));
  return states;
}

/// The same as a loop, which is how a file holds a recurrence of any length.
Values looped(const Values& inputs, bool reverse) {
  const auto step = [&](const Values& states, const Values& drive) {
    const auto cell = states.size() == 2 ? lstm_step : gru_step;
    const Values next = cell(drive[0], linear(states[0], inputs[1], inputs[2]), states.back());
    return ScanResult{next, {next[0]}};
  };
  auto [results, outputs] = scan(Values(inputs.begin() + 3, inputs.end()), inputs[0], step, {.reverse = reverse});
  results.insert(results.begin(), outputs[0]);
  return results;
}

/// A recurrence whose length is a named size, which is unrolled when a plan knows it. With `arities` it is a gradient
/// of one: each is the input count of the op of the order before, whose inputs and then seeds it takes. Plans merge the
/// forward steps that these repeat.
struct Recurrence {
  static constexpr auto signature = "recurrence(inputs...) -> outputs...";
  bool reverse = false;
  Sizes arities;

  void fields(Fields& f) {
    f("reverse", reverse);
    f("arities", arities);
  }

  std::vector<TensorType> infer(const InputTypes& inputs) const {
    std::vector<TensorType> types;
    for (const TensorType* input : inputs) types.push_back(*input);
    if (!arities.empty()) return {types.begin(), types.begin() + arities.back()};
    types[2] = {types[0].dtype, {types[0].dim(0), types[3].dim(0), types[3].dim(1)}};
    return {types.begin() + 2, types.end()};
  }

  Gradients gradient(const Backward& b) const {
    Values inputs = b.inputs();
    const int64_t outputs = arities.empty() ? std::ssize(inputs) - 2 : arities.back();
    for (int64_t k = 0; k < outputs; ++k) inputs.push_back(b.dout(k).defined() ? b.dout(k) : zeros_like(b.output(k)));
    Recurrence next = *this;
    next.arities.push_back(std::ssize(b.inputs()));
    return apply_all(next, inputs);
  }

  Values decompose(const Values& inputs) const {
    const auto forward = inputs[0].dim(0).is_constant() ? unrolled : looped;
    std::vector<TensorType> types;
    for (const Value& input : inputs) types.push_back(input.type());
    // In a graph of its own, where the inputs are independent and no op is lowered yet.
    const auto body = [&](const Values& all) {
      const auto first = [&](size_t order) {
        return order < arities.size() ? all.begin() + arities[order] : all.end();
      };
      Values results = forward({all.begin(), first(0)}, reverse);
      for (size_t order = 0; order < arities.size(); ++order) {
        results = grad(results, Values(all.begin(), first(order)), Values(first(order), first(order + 1)));
      }
      return results;
    };
    return Function::of(types, body).inlined(inputs[0].graph(), inputs);
  }
};

}  // namespace

Values recur(const Value& drive, const Value& weight, const Value& bias, const Values& states, bool reverse) {
  Values inputs{drive, weight, bias};
  inputs.insert(inputs.end(), states.begin(), states.end());
  return drive.dim(0).is_constant() ? unrolled(inputs, reverse) : apply_all(Recurrence{reverse, {}}, inputs);
}

}  // namespace weft::detail
