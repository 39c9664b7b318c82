#include "weft/ops/layers/loss.h"

#include <limits>

#include "weft/ops/builtin.h"

namespace weft {

std::span<const std::string_view> names_of(LossReduction /*reduction*/) {
  static constexpr std::array<std::string_view, 3> names{"mean", "sum", "none"};
  return names;
}

namespace detail {
namespace {

struct ElementwiseLoss {
  LossReduction reduction = LossReduction::mean;

  void fields(Fields& f) { f("reduction", reduction); }
  TensorType infer(const TensorType& x, const TensorType& target) const {
    require_kind(x, floats);
    require_type("the target", &target, x);
    return {x.dtype, reduction == LossReduction::none ? x.shape : Shape{}};
  }
  Value reduced(V losses) const {
    return reduction == LossReduction::mean ? mean(losses) : reduction == LossReduction::sum ? sum(losses) : losses;
  }
};

struct MseLoss : ElementwiseLoss {
  static constexpr auto signature = "mse_loss(x, target) -> loss";

  Value decompose(V x, V target) const { return reduced(square(x - target)); }
};

struct L1Loss : ElementwiseLoss {
  static constexpr auto signature = "l1_loss(x, target) -> loss";

  Value decompose(V x, V target) const { return reduced(abs(x - target)); }
};

struct HuberLoss : ElementwiseLoss {
  static constexpr auto signature = "huber_loss(x, target) -> loss";
  double delta = 1;

  void fields(Fields& f) {
    ElementwiseLoss::fields(f);
    f("delta", delta);
  }
  void resolve() { require(delta > 0, "delta must be positive, not {}", delta); }
  Value decompose(V x, V target) const {
    // The inner `where` keeps an infinite gap out of the gradient of the branch that is not taken.
    const Value gap = x - target, is_near = abs(gap) < delta;
    return reduced(where(is_near, 0.5 * square(where(is_near, gap, 0)), delta * (abs(gap) - 0.5 * delta)));
  }
};

struct BceWithLogits : ElementwiseLoss {
  static constexpr auto signature = "bce_with_logits(logits, target) -> loss";

  // Both terms are positive, so nothing cancels. Unlike `abs`, `where` leaves the derivatives at 0 as they are.
  Value decompose(V logits, V target) const {
    const Value margin = where(logits > 0, logits, -logits), wrong = where(logits > 0, 1 - target, target);
    const Value is_certain = wrong == 0 && margin == std::numeric_limits<double>::infinity();
    return reduced(wrong * where(is_certain, 0, margin) + softplus(-margin));
  }
};

struct CrossEntropy : CrossEntropyOptions {
  static constexpr auto signature = "cross_entropy(logits, target: index) -> loss";

  void fields(Fields& f) {
    f("reduction", reduction);
    f("ignore_index", ignore_index);
    f("label_smoothing", label_smoothing);
  }
  TensorType infer(const TensorType& logits, const TensorType& target) const {
    require_kind(logits, floats);
    require_index(target);
    require(label_smoothing >= 0 && label_smoothing <= 1, "label_smoothing must be in [0, 1], not {}", label_smoothing);
    require(logits.rank() > 0 && may_equal(sub_shape(logits.shape, 0, logits.rank() - 1), target.shape),
            "the target {} does not have one class for each row of {}", target, logits);
    return {logits.dtype, reduction == LossReduction::none ? target.shape : Shape{}};
  }
  Value decompose(V logits, V target) const {
    const Value log_probability = log_softmax(logits), counts = cast(target, i64) != ignore_index;
    Value score = pick_from_rows(log_probability, where(counts, target, 0));
    if (label_smoothing > 0) score = (1 - label_smoothing) * score + label_smoothing * mean(log_probability, -1);
    Value losses = where(counts, -score, 0);
    if (reduction == LossReduction::none) return losses;
    return reduction == LossReduction::sum ? sum(losses) : sum(losses) / sum(cast(counts, logits.dtype()));
  }
};

}  // namespace

void register_loss_ops(OpRegistry& ops) { ops.add<MseLoss, L1Loss, HuberLoss, BceWithLogits, CrossEntropy>(); }

}  // namespace detail

Value mse_loss(const Operand& x, const Operand& target, LossReduction reduction) {
  return apply_to_operands(detail::MseLoss{{reduction}}, {x, target});
}

Value l1_loss(const Operand& x, const Operand& target, LossReduction reduction) {
  return apply_to_operands(detail::L1Loss{{reduction}}, {x, target});
}

Value huber_loss(const Operand& x, const Operand& target, LossReduction reduction, double delta) {
  return apply_to_operands(detail::HuberLoss{{reduction}, delta}, {x, target});
}

Value bce_with_logits(const Operand& logits, const Operand& target, LossReduction reduction) {
  return apply_to_operands(detail::BceWithLogits{{reduction}}, {logits, target});
}

Value cross_entropy(const Operand& logits, const Operand& target, const CrossEntropyOptions& options) {
  return apply_to_operands(detail::CrossEntropy{options}, {logits, target});
}

}  // namespace weft
