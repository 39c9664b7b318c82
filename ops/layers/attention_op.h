#pragma once

#include <optional>

#include "weft/core/graph/op/op.h"

namespace weft::detail {

/// What attention and its grad op share. The mask is the last input of both.
struct Scoring {
  bool causal = false;
  std::optional<double> scale;

  void fields(Fields& f) {
    f("causal", causal);
    f("scale", scale);
  }
  TensorType result(const TensorType& q, const TensorType& k, const TensorType& v, const TensorType* mask) const;
  Value scaled(const Value& x, const Value& q) const;
  Value weights(const Value& q, const Value& k, const Value& mask) const;
};

}  // namespace weft::detail
