#pragma once

#include <optional>

#include "weft/ops/operand.h"

namespace weft {

struct AttentionOptions {
  /// Broadcasts to [..., queries, keys]. A bool mask is true where a key is seen; a float mask is added to the scores.
  Value mask{};
  /// Query i sees only keys 0 to i.
  bool causal = false;
  /// The factor of the scores. By default, 1 / sqrt(width).
  std::optional<double> scale{};
};
/// softmax(scale * q * transpose(k)) * v, for inputs of [..., time, width]. A query that sees no key gives zeros.
Value attention(const Located& q, const Value& k, const Value& v, const AttentionOptions& options = {});

}  // namespace weft
