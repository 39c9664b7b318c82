// Runs a formula block by block, a loop for each term, so that its temporaries stay in the first cache.
#include <algorithm>
#include <bit>
#include <cstring>

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/cuts.h"
#include "weft/backends/cpu/kernels/strided_copy.h"
#include "weft/backends/cpu/loop_program.h"
#include "weft/core/tensor/storage.h"
#include "weft/ops/builtin.h"

namespace weft::detail::cpu {
namespace {

constexpr int64_t cache_budget = 24 << 10;
constexpr int64_t min_block = 128, max_block = 1024;

/// An input, seen in the memory order of the outputs.
struct Source {
  enum class Kind { contiguous, single, strided };

  size_t input;
  int64_t bytes;
  Kind kind;
  Sizes sizes;
  Strides strides;
  int64_t period;  ///< After this many elements it repeats.
  PlaneCopy copy;

  /// Copies the elements from `start` on into a block.
  void gather(std::byte* block, const std::byte* data, int64_t start, int64_t count) const {
    const int64_t rank = std::ssize(sizes), width = sizes.back();
    for (int64_t done = 0; done < count;) {
      const int64_t row = (start + done) / width, column = (start + done) % width;
      Plane plane{1, std::min(width - column, count - done), width, 1, 0, strides.back()};
      if (rank > 1 && plane.columns == width) {
        plane.rows = std::min((count - done) / width, sizes[rank - 2] - row % sizes[rank - 2]);
        plane.from_row = strides[rank - 2];
      }
      copy(block + done * bytes, data + (offset_at(row, sizes, strides, rank - 1) + column * strides.back()) * bytes,
           plane);
      done += plane.rows * plane.columns;
    }
  }
};

Source source_of(const KernelSetup& setup, size_t input) {
  const Array& output = setup.outputs[0];
  const LoopNest nest = collapsed({output.sizes, {output.strides, operand_strides(setup, input)}});
  const Strides& strides = nest.strides[1];
  const auto kind = strides == Strides{0} || output.count() == 1 ? Source::Kind::single
                    : strides == Strides{1}                      ? Source::Kind::contiguous
                                                                 : Source::Kind::strided;
  const int64_t bytes = size_of(setup.inputs[input].dtype);
  return {input,
          bytes,
          kind,
          nest.sizes,
          strides,
          output.count() / (strides[0] == 0 ? nest.sizes[0] : 1),
          plane_copy(bytes)};
}

class FormulaKernel {
 public:
  explicit FormulaKernel(KernelSetup& setup)
      : program_(loop_program(formula_of(setup))),
        count_(setup.outputs[0].count()),
        team_(setup.threads, static_cast<double>(count_) * program_.cost, ceil_div(count_, min_block)) {
    for (const int input : program_.inputs) sources_.push_back(source_of(setup, input));
    const int64_t singles = std::ranges::count(sources_, Source::Kind::single, &Source::kind);
    const int64_t fitting = cache_budget / (program_.widest * std::max<int64_t>(program_.registers - singles, 1));
    block_ = std::clamp<int64_t>(std::bit_floor<uint64_t>(fitting), min_block, max_block);
    // The extra line keeps the same element of each register out of the same cache set.
    register_bytes_ = std::min(block_, round_up(count_, 2 * loop_granule)) * program_.widest + storage_alignment;
    task_bytes_ =
        program_.registers * register_bytes_ + round_up(program_.registers * sizeof(BlockOperand), storage_alignment);
    setup.scratch_bytes = team_.tasks() * task_bytes_;
  }

  void operator()(const KernelCall& call) const {
    team_.run([&](int task) { run(call, team_.share(task, count_, min_block), call.scratch() + task * task_bytes_); });
  }

 private:
  void run(const KernelCall& call, Range range, std::byte* scratch) const {
    auto* blocks = reinterpret_cast<BlockOperand*>(scratch + program_.registers * register_bytes_);
    const auto memory = [&](size_t index) { return scratch + index * register_bytes_; };
    for (size_t r = 0; r < static_cast<size_t>(program_.registers); ++r)
      blocks[r] = {memory(r), BlockOperand::advancing};
    for (size_t r = 0; r < sources_.size(); ++r) {
      if (sources_[r].kind != Source::Kind::single) continue;
      sources_[r].copy(memory(r), call.input(sources_[r].input), {1, loop_granule, 0, 1, 0, 0});
      blocks[r].mask = BlockOperand::repeating;
    }

    for (int64_t start = range.begin; start < range.end; start += block_) {
      const int64_t count = std::min(block_, range.end - start);
      // Loops overrun a ragged block, so that one passes through the registers.
      const bool ragged = count % loop_granule != 0;
      for (size_t r = 0; r < sources_.size(); ++r) {
        const Source& source = sources_[r];
        const std::byte* data = call.input(source.input);
        if (source.kind == Source::Kind::contiguous) {
          data += start * source.bytes;
          blocks[r].data = ragged ? std::memcpy(memory(r), data, count * source.bytes) : data;
        } else if (source.kind == Source::Kind::strided && (start == range.begin || block_ % source.period != 0)) {
          source.gather(memory(r), data, start, count);
        }
      }
      for (const LoopProgram::Instruction& instruction : program_.instructions) {
        std::array<BlockOperand, max_loop_operands> operands;
        for (int k = 0; k < instruction.operand_count; ++k) operands[k] = blocks[instruction.operands[k]];
        std::byte* output =
            instruction.output >= 0 ? call.output(instruction.output) + start * instruction.bytes : nullptr;
        std::byte* result = output != nullptr && !ragged ? output : memory(instruction.result);
        instruction.loop(result, operands.data(), count);
        blocks[instruction.result].data = result;
        if (output != nullptr && ragged) std::memcpy(output, result, count * instruction.bytes);
      }
    }
  }

  LoopProgram program_;
  std::vector<Source> sources_;  // The nth fills the nth register.
  int64_t count_, block_, register_bytes_, task_bytes_;
  Team team_;
};

Launch prepare(KernelSetup& setup) { return FormulaKernel(setup); }

std::string unless_loop_exists(const Op& op, const InputTypes& inputs) {
  return loop_table().contains({scalar_op_of(op).value(), inputs[0]->dtype, inputs[0]->dtype})
             ? ""
             : "it has no vector loop";
}

}  // namespace

void register_elementwise_kernels(KernelTable& kernels) {
  const KernelDef infallible{prepare, {}, {.may_overwrite = formula_may_overwrite, .cuts = elementwise_cuts}};
  for (const auto& [key, loop] : loop_table()) {
    const std::string op(row_of(key.op).name);
    if (key.inner || !builtin_ops().all().contains(op)) continue;
    kernels.add(op, name, Layout::any, {key.operand},
                divides_integers(key.op, key.operand) ? KernelDef{prepare} : infallible);
  }
  for (const char* op : {"gelu", "gelu_grad"}) {
    kernels.add(op, name, Layout::any, vector_dtypes(), {prepare, unless_loop_exists, infallible.traits});
  }
  for (const char* op : {"subtract", "subtract_double_grad"}) {
    kernels.add(op, name, Layout::any, dtypes_of(numbers), infallible);
  }
  kernels.add("fused", name, Layout::any, every_dtype(), infallible);
}

}  // namespace weft::detail::cpu
