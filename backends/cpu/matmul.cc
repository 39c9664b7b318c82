#include <algorithm>

#include "weft/backends/cpu/arithmetic.h"
#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/gemm.h"
#include "weft/backends/matrices.h"
#include "weft/core/tensor/storage.h"
#include "weft/core/tensor/visit_dtype.h"

namespace weft::detail::cpu {
namespace {

Sizes with_last(Sizes list, int64_t last) {
  list.push_back(last);
  return list;
}

RightMatrix right_matrix(const Matrices& m, DType dtype) {
  return {dtype, all_offsets({m.depth}, {m.y.row}), m.columns, m.y.column};
}

/// A batch that shares y is one product with more rows.
Gemm gemm_of(const Matrices& m, DType dtype) {
  Offsets rows = m.shares_y() ? all_offsets(with_last(m.batch, m.rows), with_last(m.x.batch, m.x.row))
                              : all_offsets({m.rows}, {m.x.row});
  Offsets result_rows = all_offsets({std::ssize(rows)}, {m.columns});
  return {std::move(rows), all_offsets({m.depth}, {m.x.column}), right_matrix(m, dtype), std::move(result_rows)};
}

class ProductKernel {
 public:
  ProductKernel(KernelSetup& setup, const Matrices& m)
      : dtype_(setup.outputs[0].dtype),
        bytes_(size_of(dtype_)),
        gemm_(gemm_of(m, dtype_)),
        x_offsets_(m.shares_y() ? Offsets{0} : all_offsets(m.batch, m.x.batch)),
        y_offsets_(m.shares_y() ? Offsets{0} : all_offsets(m.batch, m.y.batch)),
        results_(gemm_.whole().rows.size() * m.columns),
        has_bias_(setup.inputs.size() > 2 && setup.inputs[2].present),
        team_(setup.threads, gemm_.work() * static_cast<double>(x_offsets_.size()), setup.threads),
        split_(best_split()) {
    if (has_bias_ && m.columns > 1 && setup.inputs[2].strides[0] != 1) {
      gather_bias_.emplace(Sizes{m.columns}, Strides{1}, setup.inputs[2].strides, bytes_);
    }
    partial_bytes_ = split_ == Split::depths ? round_up(results_ * bytes_, storage_alignment) : 0;
    task_bytes_ = gemm_.scratch_bytes() + partial_bytes_;
    setup.scratch_bytes = team_.tasks() * task_bytes_ + (gather_bias_ ? m.columns * bytes_ : 0);
  }

  void operator()(const KernelCall& call) const {
    const std::byte* bias = has_bias_ ? call.input(2) : nullptr;
    if (gather_bias_) {
      std::byte* gathered = call.scratch() + team_.tasks() * task_bytes_;
      (*gather_bias_)(gathered, bias);
      bias = gathered;
    }
    team_.run([&](int task) { run(call, task, bias); });
    for (int task = 1; split_ == Split::depths && task < team_.tasks(); ++task) {
      vector_moves(dtype_).add_rows(call.output(), call.scratch() + task * task_bytes_, {1, results_, 0, 1, 0, 1});
    }
  }

 private:
  enum class Split { batch, rows, columns, depths };

  /// Tasks share the smallest operand. Sharing the result costs most, because each needs a copy of it.
  Split best_split() const {
    const auto [rows, depths, columns] = gemm_.whole();
    if (std::ssize(x_offsets_) >= team_.tasks()) return Split::batch;
    if (x_offsets_.size() == 1 && depths.size() > 4 * std::max(rows.size(), columns.size())) return Split::depths;
    const bool has_panels = columns.size() >= team_.tasks() * gemm_.panel_width();
    return has_panels && columns.size() > rows.size() ? Split::columns : Split::rows;
  }

  void run(const KernelCall& call, int task, const std::byte* bias) const {
    Gemm::Block block = gemm_.whole();
    Range batch{0, std::ssize(x_offsets_)};
    Range& shared = split_ == Split::batch     ? batch
                    : split_ == Split::rows    ? block.rows
                    : split_ == Split::columns ? block.columns
                                               : block.depths;
    shared = team_.share(task, shared.end, split_ == Split::columns ? gemm_.panel_width() : 1);
    std::byte* scratch = call.scratch() + task * task_bytes_;
    const bool is_partial = split_ == Split::depths && task > 0;
    for (int64_t i = batch.begin; i < batch.end; ++i) {
      gemm_({call.input(0) + x_offsets_[i] * bytes_, call.input(1) + y_offsets_[i] * bytes_,
             is_partial ? scratch : call.output() + i * results_ * bytes_, is_partial ? nullptr : bias},
            block, scratch + partial_bytes_);
    }
  }

  DType dtype_;
  int64_t bytes_;
  Gemm gemm_;
  Offsets x_offsets_, y_offsets_;
  int64_t results_;  // Of one product.
  bool has_bias_;
  std::optional<StridedCopy> gather_bias_;
  Team team_;
  Split split_;
  int64_t partial_bytes_, task_bytes_;
};

Launch prepare_product(KernelSetup& setup) {
  return ProductKernel(setup, Matrices(setup.op, setup.inputs[0], setup.inputs[1]));
}

template <class T>
void multiply_plainly(const Matrices& m, const T* x, const T* y, T* z) {
  std::fill_n(z, m.rows * m.columns, T{});
  for (int64_t i = 0; i < m.rows; ++i, z += m.columns) {
    for (int64_t k = 0; k < m.depth; ++k) {
      const T factor = x[i * m.x.row + k * m.x.column];
      for (int64_t j = 0; j < m.columns; ++j) z[j] = Add()(z[j], Multiply()(factor, y[k * m.y.row + j * m.y.column]));
    }
  }
}

Launch prepare_plain_product(KernelSetup& setup) {
  const Matrices m(setup.op, setup.inputs[0], setup.inputs[1]);
  return visit_dtype(setup.outputs[0].dtype, [&]<class T>(T) -> Launch {
    return [m](const KernelCall& call) {
      const int64_t rank = std::ssize(m.batch);
      for (int64_t i = 0; i < product(m.batch); ++i) {
        multiply_plainly(m, call.input<T>(0) + offset_at(i, m.batch, m.x.batch, rank),
                         call.input<T>(1) + offset_at(i, m.batch, m.y.batch, rank),
                         call.output<T>() + i * m.rows * m.columns);
      }
    };
  });
}

}  // namespace

void register_matmul_kernels(KernelRegistry& kernels) {
  kernels.add("matmul", name, Layout::any, {i8, u8, i16, i32, i64, c64, c128},
              {prepare_plain_product, unless_matrices});
  kernels.add("matmul", name, Layout::any, vector_dtypes, {prepare_product, unless_matrices});
  kernels.add("linear", name, Layout::any, vector_dtypes, {prepare_product, unless_matrices});
}

}  // namespace weft::detail::cpu
