// Composite ops that take each row through all their stages at once: softmax and layer norm.
#include <algorithm>
#include <cstring>

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/cuts.h"
#include "weft/backends/cpu/kernels/summation.h"
#include "weft/backends/cpu/simd/simd.h"
#include "weft/backends/movement.h"
#include "weft/core/tensor/storage.h"
#include "weft/ops/checks.h"
#include "weft/ops/layers/norm.h"
#include "weft/ops/layers/softmax_op.h"

namespace weft::detail::cpu {
namespace {

constexpr double work_per_element = 6;

/// Arrays with the first input's sizes have a row for each of its rows. Other inputs serve all rows, and other outputs
/// are sums over the rows.
bool has_rows(const KernelSetup& setup, const Array& array) { return array.sizes == setup.inputs[0].sizes; }

class RowKernel {
 public:
  RowKernel(KernelSetup& setup, int64_t length, double epsilon, VectorRows::Function compute)
      : dtype_(setup.inputs[0].dtype),
        whole_{length > 0 ? setup.inputs[0].count() / length : 0, length, epsilon},
        compute_(compute),
        team_(setup.threads, work_per_element * static_cast<double>(setup.inputs[0].count()), whole_.rows),
        sum_bytes_(round_up(length * size_of(dtype_), storage_alignment)) {
    const auto row_bytes = [&](const Array& array) { return has_rows(setup, array) ? length * size_of(dtype_) : 0; };
    for (const Array& input : setup.inputs) input_steps_.push_back(row_bytes(input));
    for (const Array& output : setup.outputs) output_steps_.push_back(row_bytes(output));
    has_sums_ = std::ranges::count(output_steps_, 0) > 0;
    if (has_sums_) setup.scratch_bytes = team_.tasks() * task_bytes();
  }

  void operator()(const KernelCall& call) const {
    team_.run([&](int task) { run(call, task); });
    for (size_t k = 0; k < output_steps_.size(); ++k) {
      if (output_steps_[k] != 0) continue;
      const Sum sum = sum_of(call, 0, k);
      for (int task = 1; task < team_.tasks(); ++task) add(sum, sum_of(call, task, k).total);
      std::memcpy(call.output(k), sum.total, whole_.length * size_of(dtype_));
    }
  }

 private:
  /// A task's memory for an output that is a sum. Its terms are the sums over a few rows.
  struct Sum {
    std::byte *total, *excess, *term;
  };

  int64_t task_bytes() const { return 3 * std::ssize(output_steps_) * sum_bytes_; }

  Sum sum_of(const KernelCall& call, int task, size_t output) const {
    std::byte* first = call.scratch() + task * task_bytes() + 3 * output * sum_bytes_;
    return {first, first + sum_bytes_, first + 2 * sum_bytes_};
  }

  void add(const Sum& sum, const std::byte* term) const {
    add_elements(dtype_, sum.total, term, whole_.length, sum.excess);
  }

  void run(const KernelCall& call, int task) const {
    const Range rows = team_.share(task, whole_.rows);
    if (has_sums_) std::memset(call.scratch() + task * task_bytes(), 0, task_bytes());
    RowBlock block = whole_;
    for (int64_t row = rows.begin; row < rows.end; row += block.rows) {
      block.rows = has_sums_ ? std::min(short_sum, rows.end - row) : rows.size();
      for (size_t i = 0; i < input_steps_.size(); ++i) block.inputs[i] = call.input(i) + row * input_steps_[i];
      for (size_t k = 0; k < output_steps_.size(); ++k) {
        block.outputs[k] = output_steps_[k] == 0 ? sum_of(call, task, k).term : call.output(k) + row * output_steps_[k];
      }
      compute_(block);
      for (size_t k = 0; k < output_steps_.size(); ++k) {
        if (output_steps_[k] == 0) add(sum_of(call, task, k), block.outputs[k]);
      }
    }
  }

  DType dtype_;
  RowBlock whole_;
  VectorRows::Function compute_;
  Team team_;
  int64_t sum_bytes_;
  bool has_sums_;
  std::vector<int64_t> input_steps_, output_steps_;  // In bytes, from row to row.
};

using RowFunction = VectorRows::Function VectorRows::*;

template <RowFunction function>
Launch prepare_softmax(KernelSetup& setup) {
  const Array& x = setup.inputs[0];
  return RowKernel(setup, x.sizes.back(), 0, vector_rows(x.dtype).*function);
}

std::string unless_last_axis(const Op& op, const InputTypes& inputs) {
  const TensorType& x = *inputs[0];
  return x.rank() > 0 && normalize_axis(op.get<AlongRows>().axis, x) == x.rank() - 1 ? "" : "the axis is not the last";
}

int64_t first_row_axis(const KernelSetup& setup) {
  const auto* norm = setup.op.get_if<NormOptions>();
  return normalize_axis(norm != nullptr ? norm->axis : -1, type_of(setup.inputs[0]));
}

template <RowFunction function>
Launch prepare_norm(KernelSetup& setup) {
  const Array& x = setup.inputs[0];
  return RowKernel(setup, product(Sizes(x.sizes.begin() + first_row_axis(setup), x.sizes.end())),
                   setup.op.get<NormOptions>().epsilon, vector_rows(x.dtype).*function);
}

std::vector<Cut> row_cuts(const KernelSetup& setup) {
  if (first_row_axis(setup) == 0) return {};
  Cut cut;
  for (const Array& input : setup.inputs) cut.inputs.push_back(has_rows(setup, input) ? 0 : Cut::whole);
  for (const Array& output : setup.outputs) cut.outputs.push_back(has_rows(setup, output) ? 0 : Cut::summed);
  return {cut};
}

}  // namespace

void register_row_kernels(KernelTable& kernels) {
  const auto add = [&](const char* op, KernelDef kernel) {
    kernels.add(op, name, Layout::row_major, vector_dtypes(), std::move(kernel));
  };
  const KernelTraits in_place{.may_overwrite = may_always_overwrite, .cuts = row_cuts};
  add("softmax", {prepare_softmax<&VectorRows::softmax>, unless_last_axis, in_place});
  add("log_softmax", {prepare_softmax<&VectorRows::log_softmax>, unless_last_axis, in_place});
  add("softmax_grad", {prepare_softmax<&VectorRows::softmax_grad>, unless_last_axis, in_place});
  add("log_softmax_grad", {prepare_softmax<&VectorRows::log_softmax_grad>, unless_last_axis, in_place});
  add("layer_norm", {prepare_norm<&VectorRows::layer_norm>, {}, {.cuts = row_cuts}});
  add("layer_norm_grad", {prepare_norm<&VectorRows::layer_norm_grad>, {}, {.cuts = row_cuts}});
}

}  // namespace weft::detail::cpu
