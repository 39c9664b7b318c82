// Attention by blocks of queries. A block's scores exist only while it is worked on, and reach only as far as the
// keys that it sees. The backward pass computes them again.

#include <algorithm>
#include <cmath>
#include <cstring>

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/cuts.h"
#include "weft/backends/cpu/products/gemm.h"
#include "weft/core/tensor/sizes.h"
#include "weft/core/tensor/storage.h"
#include "weft/ops/checks.h"
#include "weft/ops/layers/attention_op.h"

namespace weft::detail::cpu {
namespace {

/// An array as a matrix for each head. The heads are the leading axes of the result.
struct Heads {
  int64_t rows = 0, columns = 0, row = 0, column = 0;
  Offsets starts{};  ///< In bytes.

  Heads(const Array& array, const Sizes& batch) {
    if (!array.present) return;
    Strides strides = broadcast_strides(array.sizes, array.strides, std::ssize(batch) + 2);
    const int64_t rank = std::ssize(array.sizes);
    rows = rank > 1 ? array.sizes[rank - 2] : 1;
    columns = rank > 0 ? array.sizes.back() : 1;
    row = strides.end()[-2];
    column = strides.back();
    strides.resize(batch.size());
    starts = all_offsets(batch, strides);
    for (int64_t& start : starts) start *= size_of(array.dtype);
  }

  Offsets row_offsets() const { return all_offsets({rows}, {row}); }
  Offsets column_offsets() const { return all_offsets({columns}, {column}); }
  RightMatrix as_right(DType dtype) const { return {dtype, row_offsets(), columns, column}; }
  RightMatrix transposed(DType dtype) const { return {dtype, column_offsets(), rows, row}; }
};

class AttentionKernel {
 public:
  explicit AttentionKernel(KernelSetup& setup)
      : is_backward_(setup.outputs.size() > 1),
        y_(is_backward_ ? setup.inputs[3] : setup.outputs[0]),
        batch_(y_.sizes.begin(), y_.sizes.end() - 2),
        bytes_(size_of(y_.dtype)),
        q_(setup.inputs[0], batch_),
        k_(setup.inputs[1], batch_),
        v_(setup.inputs[2], batch_),
        out_(y_, batch_),
        mask_(setup.inputs.end()[-2], batch_),
        mask_input_(setup.inputs.size() - 2),
        mask_dtype_(setup.inputs.end()[-2].dtype),
        has_offset_(setup.inputs.back().present),
        is_causal_(has_offset_ || setup.op.get<Scoring>().causal),
        scale_(setup.op.get<Scoring>().scale.value_or(1 / std::sqrt(static_cast<double>(q_.columns)))),
        block_(std::min(q_.rows, std::clamp<int64_t>(is_causal_ ? round_up(q_.rows / 8, 16) : q_.rows, 32, 96))),
        stride_((ceil_div(k_.rows * bytes_, storage_alignment) | 1) * storage_alignment / bytes_),
        scores_(q_.row_offsets(), q_.column_offsets(), k_.transposed(y_.dtype), block_rows(stride_)),
        mix_(block_rows(stride_), dense_rows(k_.rows, 1), (is_backward_ ? k_ : v_).as_right(y_.dtype),
             block_rows((is_backward_ ? k_ : v_).columns)),
        team_(setup.threads, 2 * scores_.work() * static_cast<double>(heads()), heads() * ceil_div(q_.rows, block_)),
        parts_(heads() >= team_.tasks() ? 1 : ceil_div(team_.tasks(), heads())) {
    if (is_backward_) {
      for (const Array& output : setup.outputs) gradients_.emplace_back(output, batch_);
      backward_.emplace(Backward{
          {out_.row_offsets(), out_.column_offsets(), v_.transposed(y_.dtype), block_rows(stride_)},
          {dense_rows(k_.rows, 1), block_rows(stride_), q_.as_right(y_.dtype), dense_rows(k_.rows, k_.columns)},
          {dense_rows(k_.rows, 1), block_rows(stride_), out_.as_right(y_.dtype), dense_rows(k_.rows, v_.columns)}});
    }
    const auto reserve = [&](int64_t bytes) {
      return std::exchange(task_bytes_, task_bytes_ + round_up(bytes, storage_alignment));
    };
    at_ = {reserve(scores_.right().packed_bytes()), reserve(mix_.right().packed_bytes()),
           reserve(block_ * stride_ * bytes_), reserve(block_ * std::max(k_.columns, v_.columns) * bytes_)};
    if (is_backward_) {
      at_.values = reserve(backward_->dweights.right().packed_bytes());
      at_.dweights = reserve(block_ * stride_ * bytes_);
      at_.panel = reserve(std::max(backward_->dk.scratch_bytes(), backward_->dv.scratch_bytes()));
      sum_bytes_ = round_up(k_.rows * (k_.columns + v_.columns) * bytes_, storage_alignment);
    }
    setup.scratch_bytes = team_.tasks() * task_bytes_ + (parts_ > 1 ? heads() * parts_ : team_.tasks()) * sum_bytes_;
  }

  void operator()(const KernelCall& call) const {
    const auto sums = [&](int64_t place) { return call.scratch() + team_.tasks() * task_bytes_ + place * sum_bytes_; };
    team_.run([&](int task) {
      const Range units = team_.share(task, heads() * parts_);
      for (int64_t unit = units.begin; unit < units.end; ++unit) {
        run(call, unit / parts_, unit % parts_, call.scratch() + task * task_bytes_, sums(parts_ > 1 ? unit : task));
        if (is_backward_ && parts_ == 1) write_sums(call, unit, sums(task));
      }
    });
    for (int64_t head = 0; is_backward_ && parts_ > 1 && head < heads(); ++head) {
      for (int64_t part = 1; part < parts_; ++part) {
        add_elements(y_.dtype, sums(head * parts_), sums(head * parts_ + part), sum_bytes_ / bytes_);
      }
      write_sums(call, head, sums(head * parts_));
    }
  }

 private:
  struct Backward {
    Gemm dweights, dk, dv;
  };
  /// Offsets in a task's memory. The first two, and `values`, are packed.
  struct Memory {
    int64_t keys, mixed, weights, rows, values = 0, dweights = 0, panel = 0;
  };

  int64_t heads() const { return product(batch_); }
  static Offsets dense_rows(int64_t rows, int64_t stride) { return all_offsets({rows}, {stride}); }
  /// Where each query has its row while its block is worked on.
  Offsets block_rows(int64_t stride) const {
    Offsets offsets = all_offsets({ceil_div(q_.rows, block_), block_}, {0, stride});
    offsets.resize(q_.rows);
    return offsets;
  }

  /// Takes every `parts_`th block of a head, so that parts have equal work under a causal mask too.
  void run(const KernelCall& call, int64_t head, int64_t part, std::byte* memory, std::byte* sums) const {
    const std::byte *q = call.input(0) + q_.starts[head], *k = call.input(1) + k_.starts[head],
                    *v = call.input(2) + v_.starts[head];
    std::byte *weights = memory + at_.weights, *dweights = memory + at_.dweights;
    // How many keys the first query sees, and how many any does.
    const int64_t offset = has_offset_ ? std::clamp(*call.input<int64_t>(mask_input_ + 1), -q_.rows, k_.rows) : 0;
    const int64_t first_sees = is_causal_ ? offset + 1 : k_.rows, reach = std::min(first_sees - 1 + q_.rows, k_.rows);
    // So few queries read each key once, and would not repay packing it.
    const bool is_thin =
        !is_backward_ && q_.rows <= ThinProduct::max_rows && q_.column == 1 && k_.column == 1 && v_.column == 1;
    const Range keys{0, std::min(round_up(reach, scores_.panel_width()), k_.rows)};
    if (!is_thin) scores_.right().pack(memory + at_.keys, k, keys);
    if (!is_thin) mix_.right().pack(memory + at_.mixed, is_backward_ ? k : v, mix_.whole().columns, reach);
    if (is_backward_) {
      backward_->dweights.right().pack(memory + at_.values, v, keys);
      std::memset(sums, 0, sum_bytes_);
    }
    for (int64_t first = part * block_; first < q_.rows; first += parts_ * block_) {
      const Range queries{first, std::min(first + block_, q_.rows)};
      const Range seen{0, std::clamp<int64_t>(first_sees - 1 + queries.end, 0, k_.rows)};
      is_thin ? thin_.multiply_columns(
                    {q, {k}, weights, nullptr, nullptr, q_.rows, q_.columns, seen.end, q_.row, 0, k_.row, stride_})
              : scores_({.a = q, .b = memory + at_.keys, .c = weights, .is_packed = true},
                        {queries, {0, q_.columns}, seen}, nullptr);
      ScoreBlock block{weights, queries.size(), seen.end, stride_, first_sees + first, scale_};
      if (!mask_.starts.empty()) {
        block.mask = {call.input(mask_input_) + mask_.starts[head] + first * mask_.row * size_of(mask_dtype_),
                      mask_dtype_ == boolean, mask_.row, mask_.column};
      }
      rows_.attend(block);
      if (is_backward_) {
        const std::byte* dout = call.input(3) + out_.starts[head];
        std::byte* dv = sums + k_.rows * k_.columns * bytes_;
        backward_->dv({weights, dout, dv, nullptr, dv}, {seen, queries, {0, v_.columns}}, memory + at_.panel);
        backward_->dweights({.a = dout, .b = memory + at_.values, .c = dweights, .is_packed = true},
                            {queries, {0, v_.columns}, seen}, nullptr);
        rows_.attend_grad(block, dweights);
        backward_->dk({dweights, q, sums, nullptr, sums}, {seen, queries, {0, k_.columns}}, memory + at_.panel);
      }
      is_thin ? thin_.multiply_rows({weights,
                                     {v},
                                     memory + at_.rows,
                                     nullptr,
                                     nullptr,
                                     q_.rows,
                                     seen.end,
                                     v_.columns,
                                     stride_,
                                     0,
                                     v_.row,
                                     v_.columns})
              : mix_({.a = is_backward_ ? dweights : weights,
                      .b = memory + at_.mixed,
                      .c = memory + at_.rows,
                      .is_packed = true},
                     {queries, seen, mix_.whole().columns}, nullptr);
      write(call.output(0), is_backward_ ? gradients_[0] : out_, head, queries, memory + at_.rows);
    }
  }

  void write(std::byte* output, const Heads& to, int64_t head, Range rows, const std::byte* from) const {
    if (to.starts.empty()) return;
    plane_copy(bytes_)(output + to.starts[head] + rows.begin * to.row * bytes_, from,
                       {rows.size(), to.columns, to.row, to.column, to.columns, 1});
  }

  void write_sums(const KernelCall& call, int64_t head, const std::byte* sums) const {
    write(call.output(1), gradients_[1], head, {0, k_.rows}, sums);
    write(call.output(2), gradients_[2], head, {0, k_.rows}, sums + k_.rows * k_.columns * bytes_);
  }

  bool is_backward_;
  Array y_;  // Or its gradient.
  Sizes batch_;
  int64_t bytes_;
  Heads q_, k_, v_, out_, mask_;
  std::vector<Heads> gradients_;
  size_t mask_input_;
  DType mask_dtype_;
  bool has_offset_, is_causal_;
  double scale_;
  int64_t block_, stride_;  // The queries of a block, and the elements from one's scores to the next's.
  Gemm scores_, mix_;       // The second gives the result from v, or the gradient of q from k.
  std::optional<Backward> backward_;
  VectorRows rows_ = vector_rows(y_.dtype);
  WeightLoops thin_ = weight_loops(y_.dtype);
  Team team_;
  int64_t parts_;  // Of each head.
  Memory at_{};
  int64_t task_bytes_ = 0, sum_bytes_ = 0;
};

std::string unless_plain_heads(const Op& op, const InputTypes& inputs) {
  const TensorType y = op.get<Scoring>().result(*inputs[0], *inputs[1], *inputs[2], inputs.end()[-2], inputs.back());
  const bool is_backward = inputs.size() > 5;
  for (size_t i = 0; i < 3; ++i) {
    if (product(inputs[i]->shape) == 0 || product(y.shape) == 0) return "an operand is empty";
    const Dim heads = product(sub_shape(inputs[i]->shape, 0, inputs[i]->rank() - 2));
    if (is_backward && heads != product(sub_shape(y.shape, 0, y.rank() - 2))) return "an operand is broadcast";
  }
  return y.dim(-2) == inputs[0]->dim(-2) ? "" : "the mask has more queries";
}

std::vector<Cut> head_cuts(const KernelSetup& setup) {
  const Array& y = setup.outputs.size() > 1 ? setup.inputs[3] : setup.outputs[0];
  std::vector<Cut> cuts;
  for (int64_t axis = 0; axis < std::ssize(y.sizes) - 2; ++axis) {
    Cut& cut = cuts.emplace_back();
    for (const Array& input : setup.inputs) cut.inputs.push_back(aligned_axis(input, y, axis));
    for (const Array& output : setup.outputs) cut.outputs.push_back(aligned_axis(output, y, axis));
  }
  return cuts;
}

}  // namespace

void register_attention_kernels(KernelTable& kernels) {
  const auto prepare = [](KernelSetup& setup) -> Launch { return AttentionKernel(setup); };
  for (const char* op : {"attention", "attention_grad"}) {
    kernels.add(op, name, Layout::any, vector_dtypes(),
                {prepare, unless_plain_heads, {.cuts = head_cuts, .keeps_order = true}});
  }
}

}  // namespace weft::detail::cpu
