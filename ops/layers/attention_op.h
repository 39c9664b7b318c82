#pragma once

#include <optional>

#include "weft/core/graph/op/op.h"

namespace weft::detail {

/// What attention and its grad op share. The mask and the offset are the last inputs of both.
struct Scoring {
  bool causal = false;
  std::optional<double> scale;

  void fields(Fields& f) {
    f("causal", causal);
    f("scale", scale);
  }
  TensorType result(const TensorType& q, const TensorType& k, const TensorType& v, const TensorType* mask,
                    const TensorType* offset) const;
  Value scaled(const Value& x, const Value& q) const;
  Value weights(const Value& q, const Value& k, const Value& mask, const Value& offset) const;
};

/// Turns the pairs of the last axis by the angles that have these cosines and sines.
Value rotated(const Value& x, const Value& cosines, const Value& sines, bool interleaved);

}  // namespace weft::detail
