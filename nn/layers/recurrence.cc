#include "weft/nn/layers/recurrence.h"

#include "weft/autograd/control/scan.h"
#include "weft/autograd/trace.h"
#include "weft/ops/rules.h"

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

Values cell(V drive, V feedback, const Values& states) {
  return (states.size() == 2 ? lstm_step : gru_step)(drive, feedback, states.back());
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
    states = cell(squeeze(drives[time], {0}), linear(states[0], weight, bias), states);
    outputs[time] = states[0];
  }
  const Value& h = states[0];
  states.insert(states.begin(), length > 0 ? stack(outputs) : zeros(h.graph(), {0, h.dim(0), h.dim(1)}, h.dtype()));
  return states;
}

/// The last of a state and its stack.
Value last_of(V first, V stack, bool reverse) {
  const Dim length = stack.dim(0);
  if (!length.may_equal(0)) return select(stack, 0, reverse ? 0 : -1);
  const Value end = reverse ? slice(stack, 0, 1) : slice(stack, -1, {});
  return reshaped(select(concat({unsqueeze(first, {0}), end}), 0, -1), first.shape());
}

/// The same as a loop, whose plan is as small for any length. It gives each state after each step, and then what the
/// weight feeds back. With those at hand, the gradient repeats no product, and takes that of the weight after its loop.
struct Recurrence {
  static constexpr auto signature = "recurrence(drive, weight, bias, states...) -> stacks...";
  bool reverse = false;

  void fields(Fields& f) { f("reverse", reverse); }
  std::vector<TensorType> infer(const InputTypes& inputs) const {
    const TensorType& drive = *inputs[0];
    std::vector<TensorType> stacks(inputs.size() - 3, {drive.dtype, joined({drive.dim(0)}, inputs[3]->shape)});
    stacks.push_back(drive);
    return stacks;
  }

  Values decompose(const Values& inputs) const {
    // In a graph of its own, where no op is lowered yet.
    const auto loop = [&](const Values& x) {
      const Value weight = transpose(x[1]);
      const auto step = [&](const Values& states, const Values& drive) {
        const Value feedback = matmul(states[0], weight) + x[2];
        const Values next = cell(drive[0], feedback, states);
        return ScanResult{next, followed_by(next, {feedback})};
      };
      return scan(Values(x.begin() + 3, x.end()), x[0], step, {.reverse = reverse}).outputs;
    };
    return Function::of(types_of(inputs), loop).inlined(inputs[0].graph(), inputs);
  }

  Gradients gradient(const Backward& b) const {
    const size_t count = b.inputs().size() - 3;
    const auto before = [&](size_t state) {
      const Value first = unsqueeze(b.input(3 + state), {0}), &stack = b.output(state);
      return reshaped(reverse ? slice(concat({stack, first}), 1, {}) : slice(concat({first, stack}), 0, -1),
                      stack.shape());
    };
    Values slices{b.input(0), b.output(count), before(count - 1)}, zero_states;
    for (size_t k = 0; k <= count; ++k) {
      if (b.dout(k).defined()) slices.push_back(b.dout(k));
      if (k < count) zero_states.push_back(zeros_like(b.input(3 + k)));
    }
    const auto step = [&](Values seeds, const Values& x) {
      auto dout = x.begin() + 3;
      for (size_t k = 0; k < count; ++k) seeds[k] = b.dout(k).defined() ? seeds[k] + *dout++ : seeds[k];
      const Values parts = grad(cell(x[0], x[1], Values(count, x[2])), Values(x.begin(), x.begin() + 3), seeds);
      const Value dfeedback = dout != x.end() ? parts[1] + *dout : parts[1], dh = matmul(dfeedback, b.input(1));
      return ScanResult{count == 2 ? Values{dh, parts[2]} : Values{dh + parts[2]}, {parts[0], dfeedback}};
    };
    const auto [dstates, stacks] = scan(zero_states, slices, step, {.reverse = !reverse});
    const Value rows = flatten(stacks[1], 0, 1);
    return followed_by({stacks[0], matmul(rows, flatten(before(0), 0, 1), {.transpose_x = true}), sum(rows, 0)},
                       dstates);
  }
};

}  // namespace

Values recur(const Value& drive, const Value& weight, const Value& bias, const Values& states, bool reverse) {
  const Values inputs = followed_by({drive, weight, bias}, states);
  if (drive.dim(0).is_constant()) return unrolled(inputs, reverse);
  const Values stacks = apply_all(Recurrence{reverse}, inputs);
  Values results{stacks[0]};
  for (size_t k = 0; k < states.size(); ++k) results.push_back(last_of(states[k], stacks[k], reverse));
  return results;
}

}  // namespace weft::detail
