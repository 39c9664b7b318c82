// Kernels that compute each element from its position, as ops/create/random_bits.h does.
#include "weft/backends/device/kernels/kernels.h"
#include "weft/ops/create/random_op.h"

namespace weft::detail::device {
namespace {

int64_t generators_of(const KernelSetup& setup) { return setup.inputs[0].count() / 2; }

/// `generator` is an expression of `item`, and of the `size` that each generator draws.
KernelSource seeded(const KernelSetup& setup, int64_t items, const char* generator) {
  KernelSource source(setup, items);
  source.buffer("state", Memory::input(setup, 0));
  source.buffer("y", Memory::output(setup));
  source.number("stream", setup.op.get<RandomDraw>().stream);
  source.number("size", setup.outputs[0].count() / generators_of(setup));
  source.line("state += 2 * ({});", generator);
  source.text("const u64 seed = hash_combine(hash_combine(state[0], state[1]), (i64)stream);");
  return source;
}

/// `from_word` is an expression of `word`.
KernelDef drawing(const char* from_word) {
  return {[from_word](KernelSetup& setup) {
    KernelSource source = seeded(setup, setup.outputs[0].count(), "item / size");
    source.text("const u64 word = random_word(seed, item % size);");
    source.line("y[item] = {};", from_word);
    return source.finish();
  }};
}

/// Each swap depends on those before it, so one work item does all of a generator's.
Launch prepare_permutation(KernelSetup& setup) {
  KernelSource source = seeded(setup, generators_of(setup), "item");
  source.text("y += item * size;");
  source.text(R"(for (Index i = 0; i < size; ++i) {
    const Index other = random_word(seed, i) % (u64)(i + 1);
    if (other != i) y[i] = y[other];
    y[other] = i;
  })");
  return source.finish();
}

Launch prepare_iota(KernelSetup& setup) {
  KernelSource source(setup, setup.outputs[0].count());
  source.buffer("y", Memory::output(setup));
  source.text("y[item] = item;");
  return source.finish();
}

}  // namespace

void register_random_kernels(const Registrar& kernels) {
  kernels.add("iota", Layout::row_major, {i64}, {prepare_iota});
  kernels.add("random_bits", Layout::row_major, {i64}, drawing("word >> 1"));
  kernels.add("random_uniform", Layout::row_major, {f32}, drawing("(f32)(i32)(word >> 40) * 0x1p-24f"));
  kernels.add("random_uniform", Layout::row_major, {f64}, drawing("(f64)(i64)(word >> 11) * 0x1p-53"));
  kernels.add("random_permutation", Layout::row_major, {i64}, {prepare_permutation});
}

}  // namespace weft::detail::device
