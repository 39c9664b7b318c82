// Kernels that put indices in order: sorting, and changing a few rows of a large array.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/kernels/along_axis.h"
#include "weft/backends/cpu/parallel.h"
#include "weft/core/kernel/journal.h"
#include "weft/core/plan/schedule.h"
#include "weft/core/tensor/visit_dtype.h"
#include "weft/ops/index/gather_op.h"
#include "weft/ops/index/order_op.h"

namespace weft::detail::cpu {
namespace {

/// A key, and the position that it came from.
using Entry = std::pair<int64_t, int64_t>;

/// An integer that is ordered as the element is.
template <class T>
int64_t key_of(const std::byte* elements, int64_t place) {
  const T x = reinterpret_cast<const T*>(elements)[place];
  if constexpr (std::floating_point<T>) {
    const auto size = std::bit_cast<int64_t>(std::abs(static_cast<double>(x)));
    return std::isnan(x) ? INT64_MAX : x < 0 ? -size : size;
  } else if constexpr (std::integral<T>) {
    return x;
  } else {
    fail("complex numbers have no order");
  }
}

auto key_function(DType dtype) {
  return visit_dtype(dtype, []<class T>(T) { return key_of<T>; });
}

Launch prepare_argsort(KernelSetup& setup) {
  const auto& op = setup.op.get<Argsort>();
  const AlongAxis along(setup.inputs[0], op.axis);
  const int64_t walks = along.outer * along.inner, count = op.k.value(), flip = op.descending ? -1 : 0;
  const Team team(setup.threads, 20.0 * static_cast<double>(setup.inputs[0].count()), walks);
  setup.scratch_bytes = team.tasks() * along.length * int64_t{sizeof(Entry)};
  return [=, key = key_function(setup.inputs[0].dtype)](const KernelCall& call) {
    team.run([&](int task) {
      Entry* entries = call.scratch<Entry>() + task * along.length;
      for (auto [walk, end] = team.share(task, walks); walk < end; ++walk) {
        const auto place = [&, walk = walk](int64_t i, int64_t length) {
          return (walk / along.inner * length + i) * along.inner + walk % along.inner;
        };
        for (int64_t i = 0, at = place(0, along.length); i < along.length; ++i, at += along.inner)
          entries[i] = {key(call.input(0), at) ^ flip, i};
        std::nth_element(entries, entries + count, entries + along.length);
        std::sort(entries, entries + count);
        for (int64_t i = 0; i < count; ++i) call.output<int64_t>()[place(i, count)] = entries[i].second;
      }
    });
  };
}

/// Adds the rows that the entries name to one, in float64.
template <class T>
void add_picked(T* target, const T* rows, std::span<const Entry> picks, int64_t length) {
  for (int64_t i = 0; i < length; ++i) {
    double total = target[i];
    for (const Entry& pick : picks) total += rows[pick.second * length + i];
    target[i] = static_cast<T>(total);
  }
}

/// Of `index_copy` and `index_add`.
Launch prepare_patch(KernelSetup& setup) {
  const auto& op = setup.op.get<Scattering>();
  const AlongAxis along(setup.inputs[0], op.axis);
  const DType dtype = setup.outputs[0].dtype;
  const int64_t count = setup.inputs[1].count(), row_bytes = along.inner * size_of(dtype);
  setup.scratch_bytes = count * int64_t{sizeof(Entry)};
  return [=, key = key_function(setup.inputs[1].dtype), journal = setup.journal, wraps = op.wraps,
          adds = setup.op.get_if<IndexAdd>() != nullptr](const KernelCall& call) {
    const std::span picks(call.scratch<Entry>(), count);
    for (int64_t k = 0; k < count; ++k) {
      const int64_t index = key(call.input(1), k);
      require(index < along.length && index >= (wraps ? -along.length : 0), "the index {} is out of range for size {}",
              index, along.length);
      picks[k] = {index < 0 ? index + along.length : index, k};
    }
    std::ranges::sort(picks);
    const bool is_in_place = call.output() == call.input(0);
    if (!is_in_place) std::memcpy(call.output(), call.input(0), along.outer * along.length * row_bytes);
    for (int64_t outer = 0; outer < along.outer; ++outer) {
      const std::byte* rows = call.input(2) + outer * count * row_bytes;
      for (auto first = picks.begin(), last = first; first != picks.end(); first = last) {
        while (last != picks.end() && last->first == first->first) ++last;
        std::byte* target = call.output() + (outer * along.length + first->first) * row_bytes;
        if (is_in_place) journal->save({target, static_cast<size_t>(row_bytes)});
        if (!adds) std::memcpy(target, rows + last[-1].second * row_bytes, row_bytes);
        if (adds)
          visit_real(dtype, [&]<class T>(T) {
            add_picked(reinterpret_cast<T*>(target), reinterpret_cast<const T*>(rows), {first, last}, along.inner);
          });
      }
    }
  };
}

}  // namespace

void patch_parameters(Schedule& schedule) {
  std::vector<BufferId> targets(schedule.slots.size(), none);
  for (const Schedule::Write& write : schedule.writes) targets[write.value] = write.target;
  for (Step& step : schedule.steps) {
    const Slot& y = schedule.slots[step.outputs[0]];
    if (targets[step.outputs[0]] == none || step.op.get_if<IndexAdd>() == nullptr || step.traits().is_users ||
        step.entry->key.backend != name || (y.array.dtype != f32 && y.array.dtype != f64)) {
      continue;
    }
    if (schedule.slots[step.inputs[0]].buffer == targets[step.outputs[0]] &&
        4 * schedule.slots[step.inputs[2]].array.count() <= y.array.count()) {
      step.entry = &schedule.table->at("index_add_in_place", name, y.array.dtype);
    }
  }
}

void register_index_kernels(KernelTable& kernels) {
  kernels.add("argsort", name, Layout::row_major, {boolean, i8, u8, i16, i32, i64, f32, f64}, {prepare_argsort});
  kernels.add("index_copy", name, Layout::row_major, every_dtype(), {prepare_patch, {}, {.patches = true}});
  kernels.add("index_add_in_place", name, Layout::row_major, vector_dtypes(), {prepare_patch, {}, {.patches = true}});
}

}  // namespace weft::detail::cpu
