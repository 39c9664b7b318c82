#include "weft/backends/loops/step_nests.h"

#include <algorithm>

#include "weft/backends/matrices.h"
#include "weft/backends/movement.h"
#include "weft/ops/linalg/matmul_op.h"

namespace weft::detail {
namespace {

Nest product_nest(const KernelSetup& setup) {
  const Matrices m(setup.op, setup.inputs[0], setup.inputs[1]);
  const DType dtype = setup.outputs[0].dtype;
  const auto with = [](Sizes batch, int64_t row, int64_t column, int64_t depth) {
    batch.insert(batch.end(), {row, column, depth});
    return batch;
  };
  Nest nest{with(m.batch, m.rows, m.columns, m.depth)};
  const int32_t x = nest.load(nest.access(0, dtype, with(m.x.batch, m.x.row, 0, m.x.column)));
  const int32_t y = nest.load(nest.access(1, dtype, with(m.y.batch, 0, m.y.column, m.y.row)));
  const bool has_bias = setup.inputs.size() > 2 && setup.inputs[2].present;
  const int32_t bias =
      has_bias ? nest.read(nest.access(2, dtype, with(Strides(m.batch.size()), 0, setup.inputs[2].strides[0], 0)))
               : Term::absent;
  Strides result = row_major_strides(with(m.batch, m.rows, m.columns, 1));
  result.back() = 0;
  nest.accumulate(nest.access(0, dtype, result), nest.compute(ScalarOp::multiply, dtype, {x, y}), ScalarOp::add)
      .initial = bias;
  return nest;
}

std::vector<Nest> movement_nests(const Movement& movement, const Array& y) {
  std::vector<Nest> nests;
  if (movement.zeroes_first) {
    Nest& nest = nests.emplace_back(Nest{y.sizes});
    nest.store(nest.access(0, y.dtype, y.strides), nest.add({Term::Kind::literal, y.dtype}));
  }
  for (const Move& move : movement.moves) {
    Nest& nest = nests.emplace_back(Nest{move.sizes});
    ArrayAccess from = nest.access(move.input, y.dtype, move.from.strides),
                to = nest.access(0, y.dtype, move.to.strides);
    from.offset = move.from.offset;
    to.offset = move.to.offset;
    nest.store(to, nest.load(from));
  }
  return nests;
}

}  // namespace

std::vector<Nest> nests_of(const KernelEntry& entry, const KernelSetup& setup) {
  const KernelTraits& traits = entry.kernel->traits;
  if (traits.is_users) return {};
  if (setup.op.get_if<Matmul>() != nullptr || setup.op.get_if<Linear>() != nullptr) return {product_nest(setup)};
  const auto moving = std::ranges::find(movement_kernels(), entry.key.name, &MovementKernel::name);
  if (moving != movement_kernels().end()) return movement_nests(moving->plan(setup), setup.outputs[0]);
  return traits.nest != nullptr ? std::vector{traits.nest(setup)} : std::vector<Nest>{};
}

}  // namespace weft::detail
