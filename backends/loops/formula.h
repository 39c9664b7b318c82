// One elementwise op, or a fused chain of them, as straight-line code that any backend can run or translate.
#pragma once

#include <string>
#include <vector>

#include "weft/backends/loops/scalar_ops.h"
#include "weft/core/kernel/kernel.h"
#include "weft/core/tensor/strides.h"

namespace weft::detail {

/// Values are numbered: first the kernel's inputs, then the result of each term.
struct Formula {
  struct Term {
    ScalarOp op;  ///< `cast` also copies. Only it, `zero` and `where` meet 16-bit floats.
    DType dtype;  ///< Of the result.
    std::vector<int> operands;

    auto operator<=>(const Term&) const = default;
  };

  std::vector<DType> inputs;
  std::vector<Term> terms{};
  std::vector<int> outputs{};  ///< Each is a term of its own.

  auto operator<=>(const Formula&) const = default;

  int value_count() const { return static_cast<int>(inputs.size() + terms.size()); }
  DType dtype(int value) const {
    return value < std::ssize(inputs) ? inputs[value] : terms[value - inputs.size()].dtype;
  }

  /// Adds the terms of an op and returns its value. An operand that is absent or is read for its shape is -1.
  int append(const Op& op, std::vector<int> operands, DType result);
};

/// The op of a step that `fuse_elementwise` made. All its outputs have the same sizes and strides.
struct Fused {
  static constexpr auto signature = "fused(inputs...) -> outputs...";
  static constexpr OpTraits traits{.elementwise = true};
  Formula formula;
  std::string ops;

  void fields(Fields& f) { f("ops", ops); }
  std::vector<TensorType> infer(const InputTypes& /*inputs*/) const { fail("it exists only in plans"); }
};

Formula formula_of(const KernelSetup& setup);

/// The strides that read an input at the places of the output.
Strides operand_strides(const KernelSetup& setup, size_t input);

/// `KernelTraits::may_overwrite` for a kernel that reads an element's inputs no later than its terms need them, and
/// writes its outputs no sooner than they are computed.
bool formula_may_overwrite(const Op& op, size_t input, size_t output);

}  // namespace weft::detail
