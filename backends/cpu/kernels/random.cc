// Kernels that compute each element from its position.
#include <numeric>

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/parallel.h"
#include "weft/ops/create/random_bits.h"
#include "weft/ops/create/random_op.h"

namespace weft::detail::cpu {
namespace {

constexpr double word_cost = 10;

uint64_t seed_of(const KernelCall& call, int64_t stream) {
  return stream_seed(call.input<int64_t>(0)[0], call.input<int64_t>(0)[1], stream);
}

int64_t top_bits(uint64_t word) { return static_cast<int64_t>(word >> 1); }

template <class T, T (*from_word)(uint64_t)>
Launch prepare_draw(KernelSetup& setup) {
  const int64_t count = setup.outputs[0].count(), stream = setup.op.get<RandomDraw>().stream;
  const Team team(setup.threads, word_cost * static_cast<double>(count), count);
  return [=](const KernelCall& call) {
    team.for_each(count, [seed = seed_of(call, stream), y = call.output<T>()](int64_t i) {
      y[i] = from_word(random_word(seed, i));
    });
  };
}

Launch prepare_permutation(KernelSetup& setup) {
  return [count = setup.outputs[0].count(), stream = setup.op.get<RandomDraw>().stream](const KernelCall& call) {
    fill_permutation(seed_of(call, stream), {call.output<int64_t>(), static_cast<size_t>(count)});
  };
}

Launch prepare_iota(KernelSetup& setup) {
  return [count = setup.outputs[0].count()](const KernelCall& call) {
    std::iota(call.output<int64_t>(), call.output<int64_t>() + count, int64_t{0});
  };
}

}  // namespace

void register_random_kernels(KernelTable& kernels) {
  kernels.add("iota", name, Layout::row_major, {i64}, {prepare_iota});
  kernels.add("random_bits", name, Layout::row_major, {i64}, {prepare_draw<int64_t, top_bits>});
  kernels.add("random_uniform", name, Layout::row_major, {f32}, {prepare_draw<float, unit_interval<float>>});
  kernels.add("random_uniform", name, Layout::row_major, {f64}, {prepare_draw<double, unit_interval<double>>});
  kernels.add("random_permutation", name, Layout::row_major, {i64}, {prepare_permutation});
}

}  // namespace weft::detail::cpu
