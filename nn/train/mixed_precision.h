#pragma once

#include "weft/core/graph/graph.h"

namespace weft::nn {

/// While it lives, new float32 matrix products, convolutions and attention round their operands to bfloat16, and so
/// will their gradients. Parameters, results and all other ops stay float32, so the model and its optimizer need no
/// change.
class MixedPrecision : Scope {
 public:
  /// If it is not `enabled`, it keeps float32, within another MixedPrecision too.
  explicit MixedPrecision(const Graph& graph, bool enabled = true);
};

}  // namespace weft::nn
