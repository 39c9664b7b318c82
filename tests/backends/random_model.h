#pragma once

#include "testing.h"

namespace weft::testing {

/// A seeded network of smooth layers, with its loss, some of its hidden values and its gradients as outputs.
struct RandomModel {
  Values inputs, outputs;
  std::vector<Tensor> batch;

  /// The batch has `rows` rows. Odd seeds differentiate twice.
  RandomModel(uint64_t seed, DType dtype, int64_t rows);

  /// Checks the outputs under these options.
  void check(const CompileOptions& options, const std::vector<Tensor>& expected, double tolerance) const;
};

}  // namespace weft::testing
