#include "weft/backends/loops/formula.h"

#include <algorithm>

#include "weft/ops/elementwise/binary_op.h"
#include "weft/ops/elementwise/subtract_op.h"

namespace weft::detail {

int Formula::append(const Op& op, std::vector<int> operands, DType result) {
  const auto add = [&](ScalarOp scalar, DType dtype, std::vector<int> arguments) {
    terms.push_back({scalar, dtype, std::move(arguments)});
    return value_count() - 1;
  };
  const auto difference = [](bool has_x, bool has_y) {
    return has_x && has_y ? ScalarOp::subtract : has_x ? ScalarOp::cast : has_y ? ScalarOp::neg : ScalarOp::zero;
  };
  const ScalarOp scalar = op.get_if<SubtractDoubleGrad>() != nullptr ? difference(operands[2] >= 0, operands[3] >= 0)
                                                                     : scalar_op_of(op).value();
  std::erase(operands, -1);
  if (scalar == ScalarOp::cast || scalar == ScalarOp::zero || scalar == ScalarOp::where)
    return add(scalar, result, operands);
  for (int& operand : operands) {
    if (is_half(dtype(operand))) operand = add(ScalarOp::cast, f32, {operand});
  }
  return is_half(result) ? add(ScalarOp::cast, result, {add(scalar, f32, operands)}) : add(scalar, result, operands);
}

Formula formula_of(const KernelSetup& setup) {
  if (const auto* fused = setup.op.get_if<Fused>()) return fused->formula;
  Formula formula;
  std::vector<int> operands;
  for (int i = 0; i < std::ssize(setup.inputs); ++i) {
    formula.inputs.push_back(setup.inputs[i].dtype);
    operands.push_back(setup.inputs[i].present && setup.op.signature().input(i).role != InputRole::shape ? i : -1);
  }
  formula.outputs = {formula.append(setup.op, operands, setup.outputs[0].dtype)};
  return formula;
}

Strides operand_strides(const KernelSetup& setup, size_t input) {
  const Array& operand = setup.inputs[input];
  const int64_t rank = std::ssize(setup.outputs[0].sizes);
  const Aligned* aligned = setup.op.get_if<Aligned>();
  const int64_t first_axis = (aligned != nullptr ? *aligned : Aligned()).first_axis(std::ssize(operand.sizes), rank);
  return broadcast_strides(operand.sizes, operand.strides, rank, first_axis);
}

bool formula_may_overwrite(const Op& op, size_t input, size_t output) {
  const auto* fused = op.get_if<Fused>();
  if (fused == nullptr) return true;
  const Formula& formula = fused->formula;
  const auto after_write = formula.terms.begin() + (formula.outputs[output] - std::ssize(formula.inputs) + 1);
  return std::none_of(after_write, formula.terms.end(), [&](const Formula::Term& term) {
    return std::ranges::count(term.operands, static_cast<int>(input)) > 0;
  });
}

}  // namespace weft::detail
