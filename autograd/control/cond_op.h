#pragma once

#include <optional>

#include "weft/core/plan/subgraph_op.h"
#include "weft/ops/rules.h"

namespace weft::detail {

/// The op behind `cond`. Its first input is the predicate, and the others stand for those of both branches.
struct Cond : SubgraphOp {
  static constexpr auto signature = "cond(inputs...) -> outputs...";
  std::shared_ptr<const Function> then, otherwise;

  static Cond of(const Function& then, const Function& otherwise);

  void fields(Fields& f);
  std::vector<TensorType> infer(const InputTypes& inputs) const;
  /// A `cond` of the branches' gradients.
  Gradients gradient(const Backward& b) const;
  Values batch(const Batch& b) const;

  /// For each input, the predicate's value under which a gradient reaches it, if that is so for only one.
  std::vector<std::optional<bool>> sides() const;

  std::vector<bool> inputs_read(std::vector<bool> outputs) const override;
  std::vector<Function> bodies(const std::vector<bool>& outputs) const override;
  bool decides() const override { return true; }
  Launch prepare(KernelSetup& setup, BodyPlans& plans, const Origin& origin) const override;
};

}  // namespace weft::detail
