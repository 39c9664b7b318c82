#include "weft/backends/device/kernels/kernels.h"
#include "weft/core/plan/transfers.h"

namespace weft::detail::device {
namespace {

Launch prepare_movement(const Movement& movement, const KernelSetup& setup) {
  std::vector<Launch> launches;
  if (movement.zeroes_first)
    launches.push_back(fill_with_zeros(setup, Memory::output(setup), setup.outputs[0].count()));
  for (const Move& move : movement.moves) {
    if (product(move.sizes) == 0) continue;
    launches.push_back(strided_copy(setup, Memory::output(setup).shifted(move.to.offset),
                                    Memory::input(setup, move.input).shifted(move.from.offset),
                                    {move.sizes, {move.to.strides, move.from.strides}}));
  }
  return in_sequence(std::move(launches));
}

template <Stream::Transfer (Stream::*make_transfer)(int64_t)>
Launch prepare_transfer(KernelSetup& setup) {
  const Extent extent = extent_of(setup.inputs[0]);
  const int64_t bytes = size_of(setup.inputs[0].dtype);
  return [transfer = (stream_of(setup).*make_transfer)(extent.count * bytes), first = extent.first * bytes](
             const KernelCall& call) { transfer(call.output() + first, call.input(0) + first); };
}

}  // namespace

Launch fill_with_zeros(const KernelSetup& setup, const Memory& to, int64_t count) {
  KernelSource source(setup, count);
  source.type("T", to.as_bits().dtype);
  source.buffer("y", to.as_bits());
  source.text("const T zero = {0};");
  source.text("y[item] = zero;");
  return source.finish();
}

Launch strided_copy(const KernelSetup& setup, const Memory& to, const Memory& from, const LoopNest& nest) {
  KernelSource source(setup, product(nest.sizes));
  source.buffer("x", from.as_bits());
  source.buffer("y", to.as_bits());
  const std::vector<std::string> at = source.offsets("item", collapsed(nest));
  source.line("y[{}] = x[{}];", at[0], at[1]);
  return source.finish();
}

void register_movement_kernels(const Registrar& kernels) {
  for (const MovementKernel& kernel : movement_kernels()) {
    const auto prepare = [plan = kernel.plan](KernelSetup& setup) { return prepare_movement(plan(setup), setup); };
    kernels.add_mover(kernel.name, Layout::any, {prepare, {}, kernel.traits});
  }
  kernels.add_mover("upload", Layout::any, {prepare_transfer<&Stream::uploader>});
  kernels.add_mover("download", Layout::any, {prepare_transfer<&Stream::downloader>});
}

}  // namespace weft::detail::device
