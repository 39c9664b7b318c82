#include "weft/backends/cpu/nests/nest_kernel.h"

#include <algorithm>

namespace weft::detail::cpu {

std::byte* NestKernel::start_of(const Place& place, const KernelCall& call, int task) const {
  if (place.kind == Place::Kind::input) return const_cast<std::byte*>(call.input(place.position)) + place.offset;
  if (place.kind == Place::Kind::output) return call.output(place.position) + place.offset;
  return call.scratch() + (place.kind == Place::Kind::task_scratch ? shared_bytes_ + task * task_bytes_ : 0) +
         place.offset;
}

void NestKernel::operator()(const KernelCall& call) const {
  for (const Packing& packing : packings_) packing.copy(call.scratch() + packing.to, start_of(packing.from, call, 0));
  team_.run([&](int task) { run(call, task); });
  for (const Total& total : *shares_[0].totals) {
    // The first task's share starts where the whole does.
    if (total.is_shared) flush(total, starts_of(call, 0), flush_scratch(call, 0));
  }
}

void NestKernel::run(const KernelCall& call, int task) const {
  const Share& share = shares_[task];
  std::byte** starts = starts_of(call, task);
  for (size_t k = 0; k < places_.size(); ++k) {
    const Place& place = places_[k];
    starts[k] = start_of(place, call, task) +
                (place.kind != Place::Kind::task_scratch ? share.range.begin * place.strides[split_] : 0);
  }
  Block block{nullptr, 0, 0, call.scratch() + shared_bytes_ + task * task_bytes_ + program_offset_};
  if (!is_one_block_) return walk(0, starts, block, share, flush_scratch(call, task));
  for (const Total& total : *share.totals) fill(total, starts);
  program_({starts, sizes_[rows_], sizes_[columns_], block.scratch});
}

void NestKernel::walk(size_t loop, std::byte** starts, Block& block, const Share& share,
                      std::byte* flush_scratch) const {
  for (const Total& total : *share.totals) {
    if (total.level == loop) fill(total, starts);
  }
  const size_t count = places_.size();
  const int64_t size = loop == split_ ? share.range.size() : sizes_[loop], step = steps_[loop];
  const int64_t* advances = advances_.data() + loop * count;
  // A loop of one step moves nothing.
  std::byte** inner = size > step ? std::copy_n(starts, count, starts + count) - count : starts;
  for (int64_t done = 0;;) {
    if (loop == rows_) block.rows = std::min(step, size - done);
    if (loop == columns_) block.columns = std::min(step, size - done);
    block.starts = inner;
    loop + 1 == sizes_.size() ? program_(block) : walk(loop + 1, inner, block, share, flush_scratch);
    done += step;
    if (done >= size) break;
    for (size_t k = 0; k < count; ++k) inner[k] += advances[k];
  }
  for (const Total& total : *share.totals) {
    if (total.level == loop && total.flush && !total.is_shared) flush(total, starts, flush_scratch);
  }
}

void NestKernel::fill(const Total& total, std::byte* const* starts) {
  const bool copies = total.initial && !total.flush;
  total.fill(starts[total.place],
             copies ? starts[*total.initial] : reinterpret_cast<const std::byte*>(total.identity.data()));
}

void NestKernel::flush(const Total& total, std::byte* const* starts, std::byte* scratch) {
  const std::array<void*, 3> arguments{starts[total.place], total.initial ? starts[*total.initial] : nullptr,
                                       starts[total.target]};
  (*total.flush)({arguments.data(), &arguments[2], scratch});
}

}  // namespace weft::detail::cpu
