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
  /// A 0-D integer: query i sees only keys 0 to i + offset. On the CPU, the keys beyond cost nothing.
  Value offset{};
};
/// softmax(scale * q * transpose(k)) * v, for inputs of [..., time, width]. A query that sees no key gives zeros.
/// Leading axes broadcast. On the axis of heads, before time, k and v may also have one for each group of q's.
Value attention(const Located& q, const Value& k, const Value& v, const AttentionOptions& options = {});

struct RotaryOptions {
  double base = 10000;
  /// Pair each even feature with the next one. Otherwise the first half pairs with the second, as in Llama.
  bool interleaved = false;
};

/// Turns pair i of the last axis by the angle `position / base^(2 i / width)`. `positions` broadcast to the other axes.
Value rotary_embedding(const Located& x, const Value& positions, RotaryOptions options = {});

}  // namespace weft
