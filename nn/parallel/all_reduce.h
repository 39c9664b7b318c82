// Sums over the ranks of a job, as nodes of a graph. Not public API.
#pragma once

#include "weft/core/kernel/registry.h"

namespace weft::detail {

/// Adds sums to one graph. Each passes a token to the next, so that all ranks make them all, and in one order, although
/// their plans differ with their numbers of rows.
class AllReducer {
 public:
  explicit AllReducer(const Graph& graph) : first_(graph.read(Parameter(Tensor(f32, {}), "token"))), token_(first_) {}

  /// The sum of x over all ranks. 16-bit floats travel as float32.
  Value sum(const Value& x);
  /// This rank's terms of the gradients of a loss that all ranks hold, once the sums so far have made it.
  Values gradient_terms(const Value& loss, const Parameters& parameters, bool is_first_rank);

 private:
  Value first_, token_;
};

/// Lets `sum` run those nodes. It overwrites elements of i64, f32, f64, c64 or c128.
void add_all_reduce_kernel(KernelRegistry& kernels, const std::function<void(DType, std::span<std::byte>)>& sum);

}  // namespace weft::detail
