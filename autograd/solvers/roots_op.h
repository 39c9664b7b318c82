// The ops behind `find_root` and `fixed_point`. Their inputs stand for the function's: the start, and what it captured.
#pragma once

#include "weft/autograd/solvers/roots.h"
#include "weft/core/graph/function.h"

namespace weft::detail {

struct Equation : SolverOptions {
  std::shared_ptr<const Function> function;
  double least_scale = 1;  ///< It is added to the largest magnitude that the tolerance is relative to.

  void fields(Fields& f);
  TensorType infer(const InputTypes& inputs) const;
};

struct FindRoot : Equation {
  static constexpr auto signature = "find_root(inputs...) -> x";
  Value decompose(const Values& inputs) const;
  Gradients gradient(const Backward& b) const;
};

struct FixedPoint : Equation {
  static constexpr auto signature = "fixed_point(inputs...) -> x";
  Value decompose(const Values& inputs) const;
  Gradients gradient(const Backward& b) const;
};

}  // namespace weft::detail
