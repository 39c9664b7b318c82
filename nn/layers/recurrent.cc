#include "weft/nn/layers/recurrent.h"

#include "weft/core/graph/node.h"
#include "weft/nn/layers/initial.h"
#include "weft/nn/layers/recurrence.h"
#include "weft/ops/rules.h"

namespace weft::nn {

RecurrentModule::RecurrentModule(Cell cell, int64_t in, int64_t hidden, const Rng& rng, const RecurrentOptions& options)
    : cell_(cell), in_(in), hidden_(hidden), options_(options) {
  require(in > 0 && hidden > 0 && options.num_layers > 0, "{}: in {}, hidden {} and num_layers {} must be positive",
          name(), in, hidden, options.num_layers);
  const int64_t rows = (Dim(hidden) * (cell == Cell::lstm ? 4 : 3)).value();
  for (int64_t index = 0; index / directions() < options.num_layers; ++index) {
    const auto drawn = [&](const char* stem, const Sizes& sizes) {
      return detail::drawn_parameter(stem + suffix(index), sizes, static_cast<double>(hidden), rng, options.dtype);
    };
    weights.push_back({drawn("weight_ih", {rows, index < directions() ? in : directions() * hidden}),
                       drawn("weight_hh", {rows, hidden}), options.bias ? drawn("bias_ih", {rows}) : Parameter(),
                       options.bias ? drawn("bias_hh", {rows}) : Parameter()});
  }
  if (options.dropout != 0) dropout_.emplace(options.dropout, rng);
}

std::string RecurrentModule::suffix(int64_t index) const {
  return detail::message("_l{}{}", index / directions(), index % directions() == 1 ? "_reverse" : "");
}

void RecurrentModule::members(Members& m) {
  for (int64_t index = 0; index < std::ssize(weights); ++index) {
    m("weight_ih" + suffix(index), weights[index].weight_ih);
    m("weight_hh" + suffix(index), weights[index].weight_hh);
    m("bias_ih" + suffix(index), weights[index].bias_ih);
    m("bias_hh" + suffix(index), weights[index].bias_hh);
  }
  m("dropout", dropout_);
}

Values RecurrentModule::run(const Located& x, Values states) const {
  require_not_moved(name());
  const CallerScope caller(x);
  const Graph graph = x.graph();
  if ((x.rank() != 2 && x.rank() != 3) || !x.dim(-1).may_equal(in_)) {
    fail("{}: it takes [{}, {}], not {}{}", name(), options_.batch_first ? "batch, time" : "time, batch", in_, x.type(),
         detail::at_line(x.where));
  }
  const bool batched = x.rank() == 3, swapped = batched && options_.batch_first;
  Value sequence = swapped ? transpose(x, {1, 0, 2}) : batched ? Value(x) : unsqueeze(x, {1});
  const Shape full{std::ssize(weights), sequence.dim(1), hidden_};
  const TensorType expected{x.dtype(), batched ? full : Shape{full[0], full[2]}};
  for (Value& state : states) {
    if (state.defined() && (state.dtype() != x.dtype() || !may_equal(state.shape(), expected.shape))) {
      fail("{}: the state is {}, not {}{}", name(), state.type(), expected, detail::at_line(x.where));
    }
    state = state.defined() ? reshape(state, full) : zeros(graph, full, x.dtype());
  }

  std::vector<Values> last(states.size());
  for (int64_t layer = 0; layer < options_.num_layers; ++layer) {
    if (layer > 0 && dropout_) sequence = (*dropout_)(sequence);
    Values outputs;
    for (int64_t direction = 0; direction < directions(); ++direction) {
      const int64_t index = layer * directions() + direction;
      const Weights& w = weights.at(index);
      const Value bias =
          w.bias_hh.defined() ? graph.read(w.bias_hh) : zeros(graph, {w.weight_hh.type().dim(0)}, x.dtype());
      Values first;
      for (const Value& state : states) first.push_back(select(state, 0, index));
      const Values results =
          detail::recur(linear(sequence, w.weight_ih, w.bias_ih), graph.read(w.weight_hh), bias, first, direction == 1);
      outputs.push_back(results[0]);
      for (size_t k = 0; k < last.size(); ++k) last[k].push_back(results[k + 1]);
    }
    sequence = outputs.size() == 1 ? outputs[0] : concat(outputs, -1);
  }

  Values results{swapped ? transpose(sequence, {1, 0, 2}) : batched ? sequence : squeeze(sequence, {1})};
  for (const Values& parts : last) results.push_back(detail::reshaped(stack(parts), expected.shape));
  return results;
}

LSTMResult LSTM::operator()(const Located& x, const Value& h, const Value& c) const {
  const Values results = run(x, {h, c});
  return {results[0], results[1], results[2]};
}

GRUResult GRU::operator()(const Located& x, const Value& h) const {
  const Values results = run(x, {h});
  return {results[0], results[1]};
}

}  // namespace weft::nn
