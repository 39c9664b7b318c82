// Kernels that compute each element from its position.

#include <algorithm>
#include <numeric>

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/parallel.h"
#include "weft/ops/create/random_bits.h"
#include "weft/ops/create/random_op.h"

namespace weft::detail::cpu {
namespace {

constexpr double word_cost = 10;

/// What each of the state's generators draws.
struct Draws {
  int64_t generators, each, stream;

  explicit Draws(const KernelSetup& setup)
      : generators(setup.inputs[0].count() / 2),
        each(setup.outputs[0].count() / generators),
        stream(setup.op.get<RandomDraw>().stream) {}

  uint64_t seed(const KernelCall& call, int64_t generator) const {
    const int64_t* state = call.input<int64_t>(0) + 2 * generator;
    return stream_seed(state[0], state[1], stream);
  }
};

int64_t top_bits(uint64_t word) { return static_cast<int64_t>(word >> 1); }

template <class T, T (*from_word)(uint64_t)>
Launch prepare_draw(KernelSetup& setup) {
  const int64_t count = setup.outputs[0].count();
  const Team team(setup.threads, word_cost * static_cast<double>(count), count);
  return [=, draws = Draws(setup)](const KernelCall& call) {
    team.run([&](int task) {
      T* y = call.output<T>();
      for (auto [at, end] = team.share(task, count); at < end;) {
        const int64_t generator = at / draws.each, first = generator * draws.each,
                      last = std::min(end, first + draws.each);
        for (const uint64_t seed = draws.seed(call, generator); at < last; ++at)
          y[at] = from_word(random_word(seed, at - first));
      }
    });
  };
}

Launch prepare_permutation(KernelSetup& setup) {
  return [draws = Draws(setup)](const KernelCall& call) {
    for (int64_t g = 0; g < draws.generators; ++g) {
      fill_permutation(draws.seed(call, g), {call.output<int64_t>() + g * draws.each, static_cast<size_t>(draws.each)});
    }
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
