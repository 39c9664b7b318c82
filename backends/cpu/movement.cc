#include "weft/backends/movement.h"

#include <cstring>

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/strided_copy.h"

namespace weft::detail::cpu {
namespace {

Launch prepare_movement(const Movement& movement, const KernelSetup& setup) {
  struct Part {
    StridedCopy copy;
    size_t input;
    int64_t to, from;
  };
  const int64_t bytes = size_of(setup.outputs[0].dtype);
  std::vector<Part> parts;
  for (const Move& move : movement.moves) {
    if (product(move.sizes) == 0) continue;
    parts.push_back({{move.sizes, move.to.strides, move.from.strides, bytes, setup.threads},
                     move.input,
                     move.to.offset * bytes,
                     move.from.offset * bytes});
  }
  const int64_t zeroed = movement.zeroes_first ? setup.outputs[0].count() * bytes : 0;
  return [parts, zeroed](const KernelCall& call) {
    if (zeroed > 0) std::memset(call.output(), 0, zeroed);
    for (const Part& part : parts) part.copy(call.output() + part.to, call.input(part.input) + part.from);
  };
}

}  // namespace

void register_movement_kernels(KernelRegistry& kernels) {
  for (const MovementKernel& kernel : movement_kernels()) {
    const auto prepare = [plan = kernel.plan](KernelSetup& setup) { return prepare_movement(plan(setup), setup); };
    kernels.add(kernel.name, name, Layout::any, every_dtype, {prepare, {}, kernel.traits});
  }
}

}  // namespace weft::detail::cpu
