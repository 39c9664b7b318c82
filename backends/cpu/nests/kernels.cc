// The kernels that are loop nests.

#include <algorithm>
#include <map>
#include <set>

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/cuts.h"
#include "weft/backends/cpu/kernels/block_loops.h"
#include "weft/backends/cpu/nests/nest_kernel.h"
#include "weft/backends/loops/op_nests.h"
#include "weft/core/tensor/sizes.h"
#include "weft/ops/builtin.h"

namespace weft::detail::cpu {
namespace {

KernelDef nest_kernel(KernelTraits traits, decltype(Kernel::decline) decline = {}) {
  const auto prepare = [nest_of = traits.nest](KernelSetup& setup) -> Launch {
    const auto* fused = setup.op.get_if<Fused>();
    NestKernel kernel(nest_of(setup), setup.threads, setup.machine_code,
                      fused != nullptr ? fused->sites : std::span<const Origin>());
    setup.scratch_bytes = kernel.scratch_bytes();
    return kernel;
  };
  return {prepare, std::move(decline), traits};
}

/// Along any loop, if what it reduces is a plain sum.
std::vector<Cut> fused_cuts(const KernelSetup& setup) {
  const Sizes& sizes = setup.inputs[0].sizes;
  const auto is_plain_sum = [&](const Term& term) {
    // Each tile would clear, and add up, the whole target of a scatter.
    constexpr int64_t least_ratio = 64;
    if (term.index != Term::absent && setup.outputs[term.access].count() * least_ratio > setup.inputs[0].count())
      return false;
    return term.op == ScalarOp::add && term.initial == Term::absent && (term.dtype == f32 || term.dtype == f64) &&
           setup.outputs[term.access].dtype == term.dtype;
  };
  std::vector<Cut> cuts;
  for (int64_t loop = 0; loop < std::ssize(sizes); ++loop) {
    Cut cut;
    for (const Array& input : setup.inputs) cut.inputs.push_back(input.sizes[loop] != 1 ? loop : Cut::whole);
    for (const Array& output : setup.outputs) cut.outputs.push_back(output.sizes[loop] != 1 ? loop : Cut::summed);
    // Each tile copies, or adds up, the arrays that it shares with the others.
    constexpr int64_t least_ratio = 64, small = 1024, beyond_cache = 4 << 20;
    for (size_t k = 1; k < setup.inputs.size() + setup.outputs.size(); ++k) {
      const bool is_output = k >= setup.inputs.size();
      const Array& array = is_output ? setup.outputs[k - setup.inputs.size()] : setup.inputs[k];
      if (array.sizes[loop] != 1) {
        cut.leads = cut.leads || (is_output && loop == 0 && array.count() * size_of(array.dtype) >= beyond_cache);
      } else if (array.count() > small && array.sizes.size() == sizes.size()) {
        cut.most_tiles = std::min(cut.most_tiles, product(sizes) / least_ratio / array.count());
      }
    }
    const auto forbids = [&](const Term& term) {
      return term.writes() && cut.outputs[term.access] != loop && !is_plain_sum(term);
    };
    if (sizes[loop] != 1 && std::ranges::none_of(setup.op.get<Fused>().terms, forbids)) cuts.push_back(std::move(cut));
  }
  return cuts;
}

std::string unless_loop_exists(const Op& op, const InputTypes& inputs) {
  return loop_table().contains({scalar_op_of(op).value(), inputs[0]->dtype, inputs[0]->dtype})
             ? ""
             : "it has no vector loop";
}

}  // namespace

void register_nest_kernels(KernelTable& kernels) {
  const auto elementwise = [](ScalarOp op, DType dtype) {
    KernelTraits traits = elementwise_traits(op, dtype);
    traits.cuts = elementwise_cuts;
    return traits;
  };
  // By op, and whether it can fail.
  std::map<std::pair<ScalarOp, bool>, std::set<DType>> rows;
  for (const auto& [key, loop] : loop_table())
    rows[{key.op, divides_integers(key.op, key.operand)}].insert(key.operand);
  for (const auto& [key, dtypes] : rows) {
    const std::string op(row_of(key.first).name);
    if (!builtin_ops().all().contains(op)) continue;
    kernels.add(op, name, Layout::any, {dtypes.begin(), dtypes.end()},
                nest_kernel(elementwise(key.first, *dtypes.begin())));
  }
  for (const ScalarOp op : {ScalarOp::gelu, ScalarOp::gelu_grad}) {
    kernels.add(std::string(row_of(op).name), name, Layout::any, vector_dtypes(),
                nest_kernel(elementwise(op, f32), unless_loop_exists));
  }
  for (NestKernelDef& kernel : nest_kernels()) {
    if (kernel.traits.may_overwrite != nullptr) kernel.traits.cuts = elementwise_cuts;
    if (kernel.traits.describe != nullptr) kernel.traits.cuts = fused_cuts;
    kernels.add(kernel.name, name, Layout::any, kernel.dtypes, nest_kernel(kernel.traits, kernel.decline));
  }
}

}  // namespace weft::detail::cpu
