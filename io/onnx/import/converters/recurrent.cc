// RNN, GRU and LSTM. Their inputs are X, W, R, B, sequence_lens, initial_h, and for an LSTM initial_c and P.
#include "weft/autograd/control/scan.h"
#include "weft/io/graph/stored_graph.h"
#include "weft/io/onnx/import/call.h"

namespace weft::detail::onnx {
namespace {

using Names = std::vector<std::string>;

Value activated(const std::string& name, V x) {
  if (name == "Sigmoid") return sigmoid(x);
  if (name == "Tanh") return tanh(x);
  if (name == "Relu") return relu(x);
  if (name == "Softplus") return softplus(x);
  require(name == "Softsign", "the activation \"{}\" is not supported", name);
  return softsign(x);
}

/// One direction of a layer. `drive` is the input's part of the gates.
struct Cell {
  Value weight, bias, peepholes;
  Names activations;
  std::optional<double> limit;
  bool variant;  ///< `linear_before_reset` of a GRU, and `input_forget` of an LSTM.

  Value apply(size_t k, V x) const { return activated(activations[k], limit ? clip(x, -*limit, *limit) : x); }
  Values gates(V x, int64_t count, int64_t axis = -1) const { return split(x, Shape(count, weight.dim(1)), axis); }

  Values plain(V drive, const Values& states) const { return {apply(0, drive + linear(states[0], weight, bias))}; }

  Values gru(V drive, const Values& states) const {
    V h = states[0];
    const Values a = gates(drive, 3), weights = gates(weight, 3, 0), biases = gates(bias, 3);
    const auto feedback = [&](size_t k, V from) { return linear(from, weights[k], biases[k]); };
    const Value update = apply(0, a[0] + feedback(0, h)), reset = apply(0, a[1] + feedback(1, h));
    const Value candidate = apply(1, a[2] + (variant ? reset * feedback(2, h) : feedback(2, reset * h)));
    return {candidate + update * (h - candidate)};
  }

  /// ONNX's order of the gates is input, output, forget, cell.
  Values lstm(V drive, const Values& states) const {
    const Values a = gates(drive + linear(states[0], weight, bias), 4);
    const auto gate = [&](size_t k, V c) {
      return apply(0, peepholes.defined() ? a[k] + gates(peepholes, 3)[k] * c : a[k]);
    };
    const Value input = gate(0, states[1]), forget = variant ? 1 - input : gate(2, states[1]);
    const Value c = forget * states[1] + input * apply(1, a[3]);
    return {gate(1, c) * activated(activations[2], c), c};
  }
};

struct Kind {
  Values (Cell::*step)(V drive, const Values& states) const;
  int64_t gates, states;
  Names activations;
  std::string_view variant{};
};

class Layer {
 public:
  Layer(C c, Kind kind)
      : c_(c),
        kind_(std::move(kind)),
        direction_(c.choice("direction", {"forward", "reverse", "bidirectional"})),
        directions_(direction_ == "bidirectional" ? 2 : 1),
        batch_first_(c.flag("layout")) {
    c.ignore("output_sequence");
    require(c[0].rank() == 3 && c[2].rank() == 3, "X and R must have three axes, not {} and {}", c[0].type(),
            c[2].type());
    x_ = time_first(c[0]);
    hidden_ = c.integer("hidden_size", c[2].dim(2).value());
    const Dim rows = kind_.gates * hidden_;
    const Shape state = batch_first_ ? Shape{x_.dim(1), directions_, hidden_} : Shape{directions_, x_.dim(1), hidden_};
    const std::vector<Shape> shapes{c[0].shape(),
                                    {directions_, rows, x_.dim(2)},
                                    {directions_, rows, hidden_},
                                    {directions_, 2 * rows},
                                    {x_.dim(1)},
                                    state,
                                    state,
                                    {directions_, 3 * hidden_}};
    for (size_t k = 0; k < shapes.size(); ++k) {
      if (c.has(k))
        require(may_equal(c[k].shape(), shapes[k]), "its input {} is {}, not {}", k, c[k].type(), shapes[k]);
    }
  }

  Values results() const {
    std::vector<Values> parts(1 + kind_.states);
    for (int64_t d = 0; d < directions_; ++d) {
      const ScanResult own = sweep(d);
      parts[0].push_back(own.outputs[0]);
      for (int64_t k = 0; k < kind_.states; ++k) parts[1 + k].push_back(own.state[k]);
    }
    Values all{batch_first_ ? transpose(stack(parts[0], 1), {2, 0, 1, 3}) : stack(parts[0], 1)};
    for (int64_t k = 0; k < kind_.states; ++k) all.push_back(stack(parts[1 + k], batch_first_ ? 1 : 0));
    return all;
  }

 private:
  Value time_first(V x) const { return batch_first_ ? moved_axis(x, 1, 0) : x; }

  Names activations(int64_t d) const {
    const auto* given = c_.find<Names>("activations");
    if (given == nullptr) return kind_.activations;
    const int64_t count = std::ssize(kind_.activations);
    require(std::ssize(*given) >= count * directions_, "the activations {} are too few", *given);
    return {given->begin() + d * count, given->begin() + (d + 1) * count};
  }

  /// The last states of one direction, and h at each time.
  ScanResult sweep(int64_t d) const {
    const Dim rows = kind_.gates * hidden_;
    const Shape state{x_.dim(1), hidden_};
    const Values biases =
        split(c_.has(3) ? select(c_[3], 0, d) : zeros(c_.graph(), {2 * rows}, x_.dtype()), {rows, rows});
    const auto* limit = c_.find<double>("clip");
    const Cell cell{select(c_[2], 0, d),
                    biases[1],
                    c_.has(7) ? select(c_[7], 0, d) : Value(),
                    activations(d),
                    limit != nullptr ? std::optional(*limit) : std::nullopt,
                    c_.flag(kind_.variant)};
    Values first;
    for (int64_t k = 5; k < 5 + kind_.states; ++k) {
      first.push_back(c_.has(k) ? reshaped(select(time_first(c_[k]), 0, d), state)
                                : zeros(c_.graph(), state, x_.dtype()));
    }

    Values sequences{linear(x_, select(c_[1], 0, d), biases[0])};
    if (c_.has(4)) sequences.push_back(along(arange(c_.graph(), x_.dim(0)), 0, 3) < along(cast(c_[4], i64), 0, 2));
    const auto step = [&](const Values& states, const Values& now) -> ScanResult {
      Values next = (cell.*kind_.step)(now[0], states);
      if (now.size() == 1) return {next, {next[0]}};
      // Past the end of its sequence a row keeps its state, and puts out zeros.
      for (size_t k = 0; k < next.size(); ++k) next[k] = where(now[1], next[k], states[k]);
      return {next, {where(now[1], next[0], 0)}};
    };
    return scan(first, sequences, step, {.reverse = d == 1 || direction_ == "reverse"}, nowhere);
  }

  C c_;
  Kind kind_;
  std::string_view direction_;
  int64_t directions_;
  bool batch_first_;
  Value x_;
  Dim hidden_;
};

}  // namespace

void add_recurrent(Converters& table) {
  table.add_composed("RNN", [](C c) { return Layer(c, {&Cell::plain, 1, 1, {"Tanh"}}).results(); });
  table.add_composed("GRU", [](C c) {
    return Layer(c, {&Cell::gru, 3, 1, {"Sigmoid", "Tanh"}, "linear_before_reset"}).results();
  });
  table.add_composed("LSTM", [](C c) {
    return Layer(c, {&Cell::lstm, 4, 2, {"Sigmoid", "Tanh", "Tanh"}, "input_forget"}).results();
  });
}

}  // namespace weft::detail::onnx
