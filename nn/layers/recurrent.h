// Recurrent layers. A sequence is [time, batch, features], or without a batch [time, features]. Its length may be a
// named size. A state is [layers * directions, batch, hidden], and starts as zeros unless it is given.
#pragma once

#include "weft/nn/layers/layers.h"

namespace weft::nn {

struct RecurrentOptions {
  int64_t num_layers = 1;
  bool bias = true;
  bool batch_first = false;  ///< Sequences are [batch, time, features]. States keep their form.
  double dropout = 0;        ///< Between layers, in training.
  bool bidirectional = false;
  DType dtype = f32;
};

/// What LSTM and GRU share.
class RecurrentModule : public Module {
 public:
  /// The parameters of one layer in one direction. The rows hold the gates in PyTorch's order.
  struct Weights {
    Parameter weight_ih, weight_hh, bias_ih, bias_hh;
  };
  /// By layer, and within a layer forward before backward.
  std::vector<Weights> weights;

 protected:
  enum class Cell : uint8_t { lstm, gru };

  RecurrentModule(Cell cell, int64_t in, int64_t hidden, const Rng& rng, const RecurrentOptions& options);

  /// The output, and then the last value of each of `states`.
  Values run(const Located& x, Values states) const;
  void members(Members& m) override;

 private:
  const char* name() const { return cell_ == Cell::lstm ? "LSTM" : "GRU"; }
  int64_t directions() const { return options_.bidirectional ? 2 : 1; }
  std::string suffix(int64_t index) const;

  Cell cell_;
  int64_t in_, hidden_;
  RecurrentOptions options_;
  std::optional<Dropout> dropout_;
};

struct LSTMResult {
  Value output;  ///< The last layer's h at each time, with the two directions side by side.
  Value h, c;    ///< The last states.
};

/// Long short-term memory.
class LSTM : public RecurrentModule {
 public:
  LSTM(int64_t in, int64_t hidden, const Rng& rng, const RecurrentOptions& options = {})
      : RecurrentModule(Cell::lstm, in, hidden, rng, options) {}

  /// Runs over x from the states h and c. Throws unless x has `in` features.
  LSTMResult operator()(const Located& x, const Value& h = {}, const Value& c = {}) const;
};

struct GRUResult {
  Value output;  ///< The last layer's h at each time, with the two directions side by side.
  Value h;       ///< The last state.
};

/// Gated recurrent units.
class GRU : public RecurrentModule {
 public:
  GRU(int64_t in, int64_t hidden, const Rng& rng, const RecurrentOptions& options = {})
      : RecurrentModule(Cell::gru, in, hidden, rng, options) {}

  /// Runs over x from the state h. Throws unless x has `in` features.
  GRUResult operator()(const Located& x, const Value& h = {}) const;
};

}  // namespace weft::nn
