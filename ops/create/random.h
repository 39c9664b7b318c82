// Random values in a graph. Each run draws afresh, and advances the Rng. The numbers do not depend on the backend or
// on the thread count.
#pragma once

#include "weft/ops/create/rng.h"
#include "weft/ops/operand.h"

namespace weft {

/// Floats drawn uniformly from [0, 1).
Value random_uniform(const Graph& graph, const Rng& rng, const Shape& shape, DType dtype = f32, Location where = {});
/// Floats drawn from the standard normal distribution.
Value random_normal(const Graph& graph, const Rng& rng, const Shape& shape, DType dtype = f32, Location where = {});
/// Int64 drawn uniformly from [low, high), which may not be empty.
Value random_integers(const Graph& graph, const Rng& rng, const Shape& shape, const Dim& low, const Dim& high,
                      Location where = {});
/// The int64 numbers below `count`, in random order.
Value random_permutation(const Graph& graph, const Rng& rng, const Dim& count, Location where = {});
struct SamplingOptions {
  double temperature = 1;  ///< It divides the logits. 0 takes the largest.
  int64_t top_k = 0;       ///< Unless it is 0, only so many of the largest logits count.
  double top_p = 1;        ///< Of those, only the fewest largest whose probabilities add up to this.
};

/// For each row of `logits`, an index into the last axis, drawn with the probabilities `softmax(logits)`.
Value random_categorical(const Located& logits, const Rng& rng, SamplingOptions options = {});
/// Sets each float to 0 with the given probability, which lies in [0, 1], and scales the others to keep the mean.
Value dropout(const Located& x, double probability, const Rng& rng);

}  // namespace weft
