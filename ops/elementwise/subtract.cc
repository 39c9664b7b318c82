#include "weft/ops/elementwise/subtract.h"

#include "weft/ops/builtin.h"
#include "weft/ops/elementwise/subtract_op.h"

namespace weft {
namespace detail {
namespace {

struct Subtract : Aligned {
  static constexpr auto signature = "subtract(x, y) -> z";
  static constexpr OpTraits traits{.elementwise = true};

  TensorType infer(const TensorType& x, const TensorType& y) const {
    require_kind(x, numbers);
    return broadcast(x, y);
  }
  // The exponents of a power's derivatives stay known.
  Value simplify(const Value& x, const Value& y) const {
    return folded(x, y, [](double a, double b) { return a - b; });
  }
  // An operand whose gradient is not wanted has no say in the shapes, so dout stands in for it.
  Gradients gradient(const Backward& b) const {
    return apply_all(SubtractGrad{{*this}},
                     {b.wants(0) ? b.input(0) : b.dout(), b.wants(1) ? b.input(1) : b.dout(), b.dout()});
  }
};

}  // namespace

Gradients SubtractGrad::gradient(const Backward& b) const {
  return {{}, {}, apply_op(SubtractDoubleGrad{*this}, {b.input(1), b.input(2), b.dout(0), b.dout(1)})};
}

void register_subtract_ops(OpRegistry& ops) { ops.add<Subtract, SubtractGrad, SubtractDoubleGrad>(); }

}  // namespace detail

Value subtract(const Operand& x, const Operand& y, int64_t axis) {
  return apply_to_operands(detail::Subtract{{axis}}, {x, y});
}

}  // namespace weft
