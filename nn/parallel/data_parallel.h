#pragma once

#include "weft/backends/compile.h"
#include "weft/nn/optim/optim.h"
#include "weft/nn/parallel/ranks.h"

namespace weft::nn {

/// A training step that several processes share. Each takes some rows of the batch, and all take the step that one
/// process would take on the whole of it. All ranks must make the same calls.
class DataParallel {
 public:
  /// The first axis of each input counts the rows of a batch, and its size is a name. Every parameter that the step
  /// uses gets the first rank's value. Throws where `optimizer.minimize(loss)` would.
  DataParallel(const Ranks& ranks, const Values& inputs, const Located& loss, const optim::Optimizer& optimizer,
               const CompileOptions& options = {});
  DataParallel(DataParallel&&) noexcept;
  DataParallel& operator=(DataParallel&&) noexcept;
  ~DataParallel();

  /// Takes a step, and returns the loss of the whole batch. Each rank is given all of it. If the step fails on one
  /// rank, it throws on all, and no weight changes.
  double operator()(const std::vector<Tensor>& batch);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace weft::nn
