#include "weft/core/plan/finite_check.h"

#include <cstring>

namespace weft::detail {
namespace {

struct CheckFinite {
  static constexpr auto signature = "check_finite(x) -> passed";
  std::string subject;

  TensorType infer(const TensorType& /*x*/) const { return {boolean, {}}; }
};

/// The position of the first number whose exponent bits are all set, or `count`.
template <class Bits>
int64_t first_non_finite(const KernelCall& call, int64_t count, Bits exponent) {
  for (int64_t i = 0; i < count; ++i) {
    Bits bits = 0;
    std::memcpy(&bits, call.input(0) + i * sizeof(Bits), sizeof(Bits));
    if ((bits & exponent) == exponent) return i;
  }
  return count;
}

Launch prepare_check(KernelSetup& setup) {
  return [x = setup.inputs[0], subject = setup.op.get<CheckFinite>().subject](const KernelCall& call) {
    const DType real = real_dtype(x.dtype);
    const int64_t parts = is_complex(x.dtype) ? 2 : 1, count = x.count() * parts;
    const int64_t found = real == f64   ? first_non_finite<uint64_t>(call, count, 0x7FF0000000000000)
                          : real == f32 ? first_non_finite<uint32_t>(call, count, 0x7F800000)
                                        : first_non_finite<uint16_t>(call, count, real == f16 ? 0x7C00 : 0x7F80);
    if (found == count) return;
    Tensor element(x.dtype, {});
    std::memcpy(element.bytes().data(), call.input(0) + found / parts * size_of(x.dtype), size_of(x.dtype));
    throw NumericalError(message("element {} of {} {} is {}", found / parts, subject,
                                 TensorType{x.dtype, shape_of(x.sizes)}, element.at(0)));
  };
}

}  // namespace

void add_finite_check(const Node& original, const Value& value, std::vector<ValueId>& checks) {
  // A constant may well be infinite, as the fill of a mask is. The op that computes with it is checked.
  // A rule may end in a choice, which shows what its steps have made.
  const OpTraits& traits = original.op.signature().traits;
  const bool only_moves = traits.exact && !(original.origin.backward && traits.elementwise);
  if (!is_inexact(value.dtype()) || original.origin.intermediate || only_moves) return;
  std::string subject = "its result";
  if (const auto* input = original.op.get_if<InputOp>()) subject = message("\"{}\"", input->name);
  if (const auto* read = original.op.get_if<ReadOp>()) subject = message("\"{}\"", read->parameter.name());
  Node check{CheckFinite{subject}, {Access::id(value)}, as_list(TensorType{boolean, {}}), original.origin};
  checks.push_back(Access::id(append_node(value.graph(), std::move(check))[0]));
}

const KernelEntry* finite_check_kernel(const Node& node) {
  static const KernelEntry entry{{"check_finite", "host", Layout::row_major, boolean},
                                 std::make_shared<const KernelDef>(KernelDef{prepare_check})};
  return node.op.get_if<CheckFinite>() != nullptr ? &entry : nullptr;
}

}  // namespace weft::detail
