#pragma once

#include "weft/ops/rules.h"

namespace weft::detail {

struct Concat {
  static constexpr auto signature = "concat(parts...) -> y";
  static constexpr OpTraits traits{.exact = true};
  int64_t axis = 0;

  void fields(Fields& f) { f("axis", axis); }
  TensorType infer(const InputTypes& parts) const;
  Gradients gradient(const Backward& b) const;
  Value batch(const Batch& b) const;
};

}  // namespace weft::detail
