// A work item computes a whole formula for one element.
#include <algorithm>

#include "weft/backends/device/kernels/kernels.h"
#include "weft/backends/device/prelude.h"
#include "weft/backends/loops/formula.h"

namespace weft::detail::device {
namespace {

std::string variable(int value) { return message("v{}", value); }

std::string term_text(const Formula& formula, const Formula::Term& term) {
  if (term.op == ScalarOp::zero) return literal(0, term.dtype);
  const DType dtype = formula.dtype(term.operands.back());
  if (term.op == ScalarOp::cast) return converted(variable(term.operands[0]), dtype, term.dtype);
  std::vector<std::string> operands;
  std::ranges::transform(term.operands, std::back_inserter(operands), variable);
  return expression(term.op, dtype, operands);
}

/// The inputs that terms read.
std::vector<int> inputs_of(const Formula& formula) {
  std::vector<int> inputs;
  for (int input = 0; input < std::ssize(formula.inputs); ++input) {
    const auto reads = [&](const Formula::Term& term) { return std::ranges::count(term.operands, input) > 0; };
    if (std::ranges::any_of(formula.terms, reads)) inputs.push_back(input);
  }
  return inputs;
}

Launch prepare(KernelSetup& setup) {
  const Formula formula = formula_of(setup);
  const std::vector<int> inputs = inputs_of(formula);
  KernelSource source(setup, setup.outputs[0].count());
  LoopNest nest{setup.outputs[0].sizes, {setup.outputs[0].strides}};
  for (const int input : inputs) {
    source.buffer(message("x{}", input), Memory::input(setup, input));
    nest.strides.push_back(operand_strides(setup, input));
  }
  for (size_t k = 0; k < formula.outputs.size(); ++k) source.buffer(message("y{}", k), Memory::output(setup, k));
  const std::vector<std::string> at = source.offsets("item", collapsed(nest));

  for (size_t i = 0; i < inputs.size(); ++i) {
    source.line("const {0} v{1} = x{1}[{2}];", type_name(formula.inputs[inputs[i]]), inputs[i], at[i + 1]);
  }
  int value = static_cast<int>(formula.inputs.size());
  for (const Formula::Term& term : formula.terms) {
    if (divides_integers(term.op, term.dtype)) {
      const std::string divisor = variable(term.operands[1]);
      source.line("if ({} == 0) {}", divisor, source.failure("an integer is divided by {}", divisor));
    }
    source.line("const {} v{} = {};", type_name(term.dtype), value++, term_text(formula, term));
  }
  for (size_t k = 0; k < formula.outputs.size(); ++k) source.line("y{}[{}] = v{};", k, at[0], formula.outputs[k]);
  return source.finish();
}

}  // namespace

void register_elementwise_kernels(const Registrar& kernels) {
  const KernelDef infallible{prepare, {}, {.may_overwrite = formula_may_overwrite}};
  for (const ScalarRow& row : scalar_rows()) {
    for (const DType dtype : computed_dtypes(all_kinds)) {
      if (row.c.of(dtype).empty()) continue;
      kernels.add(std::string(row.name), Layout::any, {dtype},
                  divides_integers(row.op, dtype) ? KernelDef{prepare} : infallible);
    }
  }
  for (const char* op : {"subtract", "subtract_double_grad"})
    kernels.add(op, Layout::any, dtypes_of(numbers), infallible);
  for (const char* op : {"cast", "where", "fused"}) kernels.add(op, Layout::any, dtypes_of(all_kinds), infallible);
}

}  // namespace weft::detail::device
