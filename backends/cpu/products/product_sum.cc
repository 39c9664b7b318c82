// The sum of many products. Short terms are gathered into deep blocks, so that the result is passed over few times.

#include <algorithm>
#include <cstring>

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/products/gemm.h"
#include "weft/backends/cpu/products/products.h"
#include "weft/core/tensor/storage.h"

namespace weft::detail::cpu {
namespace {

constexpr int64_t block_depth = 128, row_granule = 16;

/// transpose(x) * y, for matrices with these strides.
Gemm term_gemm(const Array& z, int64_t depth, const Strides& x, const Strides& y) {
  return {all_offsets({z.sizes[0]}, {x[1]}),
          all_offsets({depth}, {x[0]}),
          {z.dtype, all_offsets({depth}, {y[0]}), z.sizes[1], y[1]},
          all_offsets({z.sizes[0]}, {z.sizes[1]})};
}

int64_t total_depth(const KernelSetup& setup) {
  int64_t depth = 0;
  for (size_t i = 0; i < setup.inputs.size(); i += 2) depth += setup.inputs[i].sizes[0];
  return depth;
}

/// Each task computes some rows of the result.
class ProductSumKernel {
 public:
  explicit ProductSumKernel(KernelSetup& setup)
      : bytes_(size_of(setup.outputs[0].dtype)),
        rows_(setup.outputs[0].sizes[0]),
        columns_(setup.outputs[0].sizes[1]),
        // An odd number of cache lines keeps a column of the block out of a single cache set.
        x_stride_((ceil_div(rows_ * bytes_, storage_alignment) | 1) * storage_alignment / bytes_),
        gathered_(term_gemm(setup.outputs[0], block_depth, {x_stride_, 1}, {columns_, 1})),
        team_(setup.threads, gathered_.work() * static_cast<double>(total_depth(setup)) / block_depth,
              ceil_div(rows_, row_granule)),
        x_bytes_(block_depth * x_stride_ * bytes_),
        y_bytes_(block_depth * columns_ * bytes_),
        task_bytes_(x_bytes_ + y_bytes_ + gathered_.scratch_bytes()) {
    for (size_t i = 0; i < setup.inputs.size(); i += 2) {
      const Array &x = setup.inputs[i], &y = setup.inputs[i + 1];
      if (x.sizes[0] < block_depth / 2) {
        if (x.sizes[0] > 0) short_terms_.push_back({i, x.sizes[0], x.strides, y.strides});
      } else {
        long_terms_.emplace_back(i, term_gemm(setup.outputs[0], x.sizes[0], x.strides, y.strides));
        task_bytes_ = std::max(task_bytes_, long_terms_.back().second.scratch_bytes());
      }
    }
    setup.scratch_bytes = team_.tasks() * task_bytes_;
  }

  void operator()(const KernelCall& call) const {
    team_.run([&](int task) { run(call, team_.share(task, rows_, row_granule), call.scratch() + task * task_bytes_); });
  }

 private:
  struct ShortTerm {
    size_t input;
    int64_t depth;
    Strides x, y;
  };

  void run(const KernelCall& call, Range rows, std::byte* scratch) const {
    const std::byte* sum = call.accumulates ? call.output() : nullptr;
    const auto add = [&](const Gemm& gemm, const std::byte* x, const std::byte* y, int64_t depth, std::byte* room) {
      gemm({.a = x, .b = y, .c = call.output(), .addend = sum}, {rows, {0, depth}, {0, columns_}}, room);
      sum = call.output();
    };
    for (const auto& [i, gemm] : long_terms_) {
      add(gemm, call.input(i), call.input(i + 1), gemm.right().depth(), scratch);
    }

    std::byte *x = scratch, *y = x + x_bytes_;
    const PlaneCopy copy = plane_copy(bytes_);
    int64_t depth = 0;
    for (const ShortTerm& term : short_terms_) {
      if (depth + term.depth > block_depth) add(gathered_, x, y, std::exchange(depth, 0), y + y_bytes_);
      copy(x + (depth * x_stride_ + rows.begin) * bytes_, call.input(term.input) + rows.begin * term.x[1] * bytes_,
           {term.depth, rows.size(), x_stride_, 1, term.x[0], term.x[1]});
      copy(y + depth * columns_ * bytes_, call.input(term.input + 1),
           {term.depth, columns_, columns_, 1, term.y[0], term.y[1]});
      depth += term.depth;
    }
    if (depth > 0 || sum == nullptr) add(gathered_, x, y, depth, y + y_bytes_);
  }

  int64_t bytes_, rows_, columns_, x_stride_;
  Gemm gathered_;
  Team team_;
  int64_t x_bytes_, y_bytes_, task_bytes_;
  std::vector<ShortTerm> short_terms_;
  std::vector<std::pair<size_t, Gemm>> long_terms_;
};

Launch prepare(KernelSetup& setup) { return ProductSumKernel(setup); }

std::vector<Cut> cuts(const KernelSetup& setup) {
  return depth_cuts(Axes(setup.inputs.size(), 0), total_depth(setup), setup.outputs[0], setup.threads);
}

}  // namespace

void register_product_sum_kernel(KernelTable& kernels) {
  kernels.add("product_sum", name, Layout::any, vector_dtypes(), {prepare, {}, {.cuts = cuts}});
}

}  // namespace weft::detail::cpu
