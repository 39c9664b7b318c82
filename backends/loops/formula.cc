#include "weft/backends/loops/formula.h"

#include <algorithm>

#include "weft/ops/elementwise/activation.h"
#include "weft/ops/elementwise/binary.h"

namespace weft::detail {

std::string term_name(const Op& op) {
  const GeluOptions* gelu = op.name().starts_with("gelu") ? op.get_if<GeluOptions>() : nullptr;
  return gelu != nullptr && gelu->approximate ? "approximate_" + op.name() : op.name();
}

int Formula::append(const Op& op, std::vector<int> operands, DType result) {
  const auto add = [&](std::string name, DType dtype, std::vector<int> arguments) {
    terms.push_back({std::move(name), dtype, std::move(arguments)});
    return value_count() - 1;
  };
  std::string name = term_name(op);
  if (name == "subtract_double_grad") {
    const bool has_x = operands[2] >= 0, has_y = operands[3] >= 0;
    name = has_x && has_y ? "subtract" : has_x ? "cast" : has_y ? "neg" : "zero";
  }
  std::erase(operands, -1);
  if (name == "cast" || name == "zero" || op.signature().traits.exact) return add(name, result, operands);

  for (int& operand : operands) {
    if (is_half(dtype(operand))) operand = add("cast", f32, {operand});
  }
  return is_half(result) ? add("cast", result, {add(name, f32, operands)}) : add(name, result, operands);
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
