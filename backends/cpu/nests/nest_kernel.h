#pragma once

#include <memory>
#include <span>
#include <vector>

#include "weft/backends/cpu/kernels/strided_copy.h"
#include "weft/backends/cpu/nests/arrangement.h"
#include "weft/backends/cpu/nests/block_program.h"
#include "weft/backends/cpu/parallel.h"

namespace weft::detail::cpu {

/// Runs a nest: it shares one loop out among tasks, walks the loops block by block, and starts and finishes each
/// accumulation just outside the loops that it reduces.
class NestKernel {
 public:
  NestKernel(const Nest& nest, int threads, bool machine_code, std::span<const Origin> sites = {});

  int64_t scratch_bytes() const { return shared_bytes_ + team_.tasks() * (task_bytes_ + flush_bytes_); }
  void operator()(const KernelCall& call) const;

 private:
  /// Where an access starts, and the bytes that it moves on by with each iteration of each loop.
  struct Place {
    enum class Kind { input, output, shared_scratch, task_scratch };
    Kind kind;
    int32_t position;
    int64_t offset;
    Strides strides;
  };
  /// A copy of a small input in the order of the loops.
  struct Packing {
    Place from;
    int64_t to;
    StridedCopy copy;
  };
  /// An accumulation, for one size of share. The numbers are positions among the places.
  struct Total {
    size_t level;  ///< It is filled before this loop, and flushed after it.
    size_t place, target;
    std::optional<size_t> initial;
    std::array<int64_t, 2> identity;
    StridedCopy fill;
    /// Set if it is kept in scratch memory. It moves the totals from there to the target.
    std::shared_ptr<const NestKernel> flush{};
    bool is_shared = false;  ///< Each task has a copy, and those are flushed together.
  };
  struct Share {
    Range range;
    std::shared_ptr<const std::vector<Total>> totals;
  };
  class Builder;

  std::byte* start_of(const Place& place, const KernelCall& call, int task) const;
  std::byte** starts_of(const KernelCall& call, int task) const {
    return reinterpret_cast<std::byte**>(call.scratch() + shared_bytes_ + task * task_bytes_ + starts_offset_);
  }
  std::byte* flush_scratch(const KernelCall& call, int task) const {
    return call.scratch() + shared_bytes_ + team_.tasks() * task_bytes_ + task * flush_bytes_;
  }
  void run(const KernelCall& call, int task) const;
  void walk(size_t loop, std::byte** starts, Block& block, const Share& share, std::byte* flush_scratch) const;
  static void fill(const Total& total, std::byte* const* starts);
  static void flush(const Total& total, std::byte* const* starts, std::byte* scratch);

  Sizes sizes_, steps_;  // Of each loop, with the column loops as one. A step takes a block.
  size_t rows_ = 0, columns_ = 0, split_ = 0;
  std::vector<Place> places_;
  std::vector<int64_t> advances_;  // By loop and place, for one step.
  std::vector<Packing> packings_;
  std::vector<Share> shares_;  // By task.
  BlockProgram program_{};
  Team team_{1, 0, 1};
  bool is_one_block_ = false;
  // A task's memory has its totals, then its addresses, then what the program needs.
  int64_t shared_bytes_ = 0, task_bytes_ = 0, flush_bytes_ = 0, starts_offset_ = 0, program_offset_ = 0;
};

}  // namespace weft::detail::cpu
