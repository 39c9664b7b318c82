// Each task runs its share of the tiles, with memory of its own. Sums over the tiles are taken in a fixed order.

#include <algorithm>
#include <cstring>
#include <limits>

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/passes/tiling.h"
#include "weft/backends/cpu/simd/simd.h"
#include "weft/core/runtime/interpreter.h"
#include "weft/core/tensor/storage.h"

namespace weft::detail::cpu {
namespace {

int64_t aligned_bytes(const Array& array) { return round_up(array.count() * size_of(array.dtype), storage_alignment); }

/// Where a part finds an argument: at `bases[base] + offset + advance * first unit of the tile`.
struct Address {
  size_t base;
  int64_t offset = 0, advance = 0;
};

/// An output of the tiled step that is the sum of its tiles. The first task adds up in the output itself.
struct Sum {
  size_t output;
  DType dtype;
  int64_t count;
  int64_t offset;  ///< In each task's memory for sums.
  /// In each task's memory for the `excess` of `add_to`. None for a sum that its kernel adds to.
  int64_t excess;
};

struct Part {
  /// An argument that goes into a sum. All tiles but a task's first write it at `spare`, and it is added from there.
  struct Term {
    size_t argument;
    Sum sum;
    int64_t spare;
  };

  const Step* step;
  Launch launch;
  std::vector<Address> addresses{};
  std::vector<Term> terms{};
  bool accumulates = false;  ///< Its kernel adds to the sum itself.
};

class TiledKernel {
 public:
  explicit TiledKernel(KernelSetup& setup)
      : op_(setup.op.get<Tiled>()),
        input_count_(setup.inputs.size()),
        arena_base_(input_count_ + setup.outputs.size()),
        team_(setup.threads, std::numeric_limits<double>::max(), op_.tiles) {
    for (const TileSchedule& tile : *op_.schedules) {
      // Every size of tile has the same sums, in the same order.
      sums_.clear();
      sum_bytes_ = excess_bytes_ = 0;
      std::vector<Part>& parts = parts_.emplace_back();
      for (const Step& step : tile.schedule.steps) parts.push_back(prepare(tile, step));
      arena_bytes_ = std::max(arena_bytes_, tile.arena_bytes);
    }
    const auto pointers = static_cast<int64_t>(base_count() + most_arguments_);
    task_bytes_ = excess_bytes_ + arena_bytes_ + scratch_bytes_ + round_up(pointers * sizeof(void*), storage_alignment);
    setup.scratch_bytes = team_.tasks() * task_bytes_ + (team_.tasks() - 1) * sum_bytes_;
    adders_ = Team(setup.threads, static_cast<double>((team_.tasks() - 1) * sum_bytes_), setup.threads);
  }

  void operator()(const KernelCall& call) const {
    team_.run([&](int task) { run_tiles(call, task); });
    adders_.run([&](int adder) {
      for (const Sum& sum : sums_) {
        const Range share = adders_.share(adder, sum.count, storage_alignment);
        for (int task = 1; task < team_.tasks() && share.size() > 0; ++task) {
          add(call, 0, sum, total_of(call, task, sum), share);
        }
      }
    });
  }

 private:
  // The bases are the step's inputs, its outputs, the task's arena, and null.
  size_t base_count() const { return arena_base_ + 2; }

  Address address_of(const TileSchedule& tile, SlotId id) const {
    const Slot& slot = tile.schedule.slots[id];
    const Buffer& buffer = tile.schedule.buffers[slot.buffer];
    const int64_t bytes = size_of(slot.array.dtype);
    if (buffer.kind == Buffer::Kind::arena) return {arena_base_, buffer.position + slot.offset * bytes};
    return {static_cast<size_t>(buffer.position), slot.offset * bytes, tile.advances[id] * bytes};
  }

  Part prepare(const TileSchedule& tile, const Step& step) {
    KernelSetup setup = tile.schedule.setup_of(step, 1);
    Part part{&step, blaming(step, [&] { return step.entry->kernel->prepare(setup); })};
    int64_t scratch_bytes = round_up(setup.scratch_bytes, storage_alignment);
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      part.addresses.push_back(step.reads(i) ? address_of(tile, step.inputs[i]) : Address{arena_base_ + 1});
    }
    for (const SlotId output : step.outputs) {
      Address& address = part.addresses.emplace_back(address_of(tile, output));
      if (!Cut::is_sum(tile.advances[output])) continue;
      part.accumulates = tile.advances[output] == Cut::accumulated;
      address.advance = 0;
      const Array& array = tile.schedule.slots[output].array;
      sums_.push_back({address.base - input_count_, array.dtype, array.count(), sum_bytes_,
                       part.accumulates ? none : excess_bytes_});
      part.terms.push_back({part.addresses.size() - 1, sums_.back(), scratch_bytes});
      sum_bytes_ += aligned_bytes(array);
      if (part.accumulates) continue;
      scratch_bytes += aligned_bytes(array);
      excess_bytes_ += aligned_bytes(array);
    }
    scratch_bytes_ = std::max(scratch_bytes_, scratch_bytes);
    most_arguments_ = std::max(most_arguments_, part.addresses.size());
    return part;
  }

  std::byte* total_of(const KernelCall& call, int task, const Sum& sum) const {
    if (task == 0) return call.output(sum.output);
    return call.scratch() + team_.tasks() * task_bytes_ + (task - 1) * sum_bytes_ + sum.offset;
  }

  void add(const KernelCall& call, int task, const Sum& sum, const std::byte* term, Range elements) const {
    const int64_t start = elements.begin * size_of(sum.dtype);
    add_elements(sum.dtype, total_of(call, task, sum) + start, term + start, elements.size(),
                 sum.excess != none ? call.scratch() + task * task_bytes_ + sum.excess + start : nullptr);
  }

  void run_tiles(const KernelCall& call, int task) const {
    std::memset(call.scratch() + task * task_bytes_, 0, excess_bytes_);
    std::byte *arena = call.scratch() + task * task_bytes_ + excess_bytes_, *scratch = arena + arena_bytes_;
    auto** bases = reinterpret_cast<std::byte**>(scratch + scratch_bytes_);
    auto** arguments = reinterpret_cast<void**>(bases + base_count());
    for (size_t i = 0; i < input_count_; ++i) bases[i] = const_cast<std::byte*>(call.input(i));
    for (size_t k = input_count_; k < arena_base_; ++k) bases[k] = call.output(k - input_count_);
    bases[arena_base_] = arena;
    bases[arena_base_ + 1] = nullptr;

    const Range tiles = team_.share(task, op_.tiles);
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      const Range units{op_.units * tile / op_.tiles, op_.units * (tile + 1) / op_.tiles};
      for (const Part& part : parts_[units.size() - op_.units / op_.tiles]) {
        const bool adds = tile > tiles.begin && !part.accumulates;
        void** argument = arguments;
        for (const Address& at : part.addresses) *argument++ = bases[at.base] + at.offset + at.advance * units.begin;
        for (const Part::Term& term : part.terms) {
          arguments[term.argument] = adds ? scratch + term.spare : total_of(call, task, term.sum);
        }
        KernelCall inner(arguments, arguments + part.step->inputs.size(), scratch);
        inner.accumulates = tile > tiles.begin && part.accumulates;
        const auto run_part = [&](const KernelCall& arguments) {
          part.launch(arguments);
          if (!adds) return;
          for (const auto& [position, sum, spare] : part.terms) add(call, task, sum, scratch + spare, {0, sum.count});
        };
        // Tasks take about equally long, so the first stands for all in a profile.
        if (call.profile != nullptr && task == 0) {
          run_timed(*part.step, std::cref(run_part), inner, nullptr, *call.profile);
        } else {
          blaming(*part.step, [&] { run_part(inner); });
        }
      }
    }
  }

  Tiled op_;
  size_t input_count_, arena_base_, most_arguments_ = 0;
  Team team_, adders_{1, 0, 1};
  std::vector<std::vector<Part>> parts_;  // For each size of tile.
  std::vector<Sum> sums_;
  int64_t arena_bytes_ = 0, scratch_bytes_ = 0, sum_bytes_ = 0, excess_bytes_ = 0, task_bytes_ = 0;
};

Launch prepare(KernelSetup& setup) { return TiledKernel(setup); }

}  // namespace

void register_tiled_kernel(KernelTable& kernels) {
  kernels.add("tiled", name, Layout::any, every_dtype(), {prepare, {}, {.is_stateless = true}});
}

}  // namespace weft::detail::cpu
