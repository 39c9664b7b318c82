#pragma once

#include "weft/core/graph/function.h"
#include "weft/ops/rules.h"

namespace weft::detail {

/// An op under `vmap` whose gradient rule its decomposition would lose, or whose `batch` rule waits for real sizes.
/// An input is mapped if it has one more axis than the body's. All outputs are.
struct Mapped {
  static constexpr auto signature = "vmap(inputs...) -> outputs...";
  std::shared_ptr<const Function> body;
  Dim size;

  void fields(Fields& f);
  std::vector<TensorType> infer(const InputTypes& inputs) const;
  Values decompose(const Values& inputs) const;
  Gradients gradient(const Backward& b) const;
};

}  // namespace weft::detail
