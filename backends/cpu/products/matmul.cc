#include <algorithm>

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/products/gemm.h"
#include "weft/backends/cpu/products/products.h"
#include "weft/backends/loops/arithmetic.h"
#include "weft/backends/matrices.h"
#include "weft/core/tensor/storage.h"
#include "weft/core/tensor/visit_dtype.h"
#include "weft/ops/linalg/matmul_op.h"

namespace weft::detail::cpu {
namespace {

Sizes with_last(Sizes list, int64_t last) {
  list.push_back(last);
  return list;
}

/// A batch that shares y is one product with more rows.
Gemm gemm_of(const Matrices& m, DType dtype, DType stored) {
  Offsets rows = m.shares_y() ? all_offsets(with_last(m.batch, m.rows), with_last(m.x.batch, m.x.row))
                              : all_offsets({m.rows}, {m.x.row});
  Offsets result_rows = all_offsets({std::ssize(rows)}, {m.columns});
  return {std::move(rows),
          all_offsets({m.depth}, {m.x.column}),
          {dtype, all_offsets({m.depth}, {m.y.row}), m.columns, m.y.column, stored},
          std::move(result_rows)};
}

bool has_input(const KernelSetup& setup, size_t input) {
  return input < setup.inputs.size() && setup.inputs[input].present;
}

/// The elements of y that share a scale, if it has scales.
int64_t block_of(const KernelSetup& setup) {
  return has_input(setup, Product::scales) ? setup.inputs[Product::y].count() / setup.inputs[Product::scales].count()
                                           : 0;
}

class ProductKernel {
 public:
  ProductKernel(KernelSetup& setup, const Matrices& m)
      : dtype_(setup.outputs[0].dtype),
        bytes_(size_of(dtype_)),
        block_(block_of(setup)),
        gemm_(gemm_of(m, dtype_, setup.inputs[Product::y].dtype)),
        x_offsets_(m.shares_y() ? Offsets{0} : all_offsets(m.batch, m.x.batch)),
        y_offsets_(m.shares_y() ? Offsets{0} : all_offsets(m.batch, m.y.batch)),
        results_(gemm_.whole().rows.size() * m.columns),
        has_bias_(has_input(setup, Product::bias)),
        has_addend_(has_input(setup, Product::addend)),
        is_packed_(has_input(setup, Product::panels)),
        team_(setup.threads, gemm_.work() * static_cast<double>(x_offsets_.size()), setup.threads),
        split_(best_split(transpositions_of(setup.op).transpose_x, setup.inputs[Product::y].dtype)) {
    if (has_bias_ && m.columns > 1 && setup.inputs[Product::bias].strides[0] != 1) {
      gather_bias_.emplace(Sizes{m.columns}, Strides{1}, setup.inputs[Product::bias].strides, bytes_);
    }
    const Array& z = setup.outputs[0];
    if (has_addend_ && !same_places(z.sizes, z.strides, setup.inputs[Product::addend].strides)) {
      gather_addend_.emplace(z.sizes, z.strides, setup.inputs[Product::addend].strides, bytes_, setup.threads);
    }
    partial_bytes_ = split_ == Split::depths ? round_up(results_ * bytes_, storage_alignment) : 0;
    task_bytes_ = gemm_.scratch_bytes() + partial_bytes_;
    setup.scratch_bytes = team_.tasks() * task_bytes_ + (gather_bias_ ? m.columns * bytes_ : 0);
  }

  void operator()(const KernelCall& call) const {
    const std::byte* bias = has_bias_ ? call.input(Product::bias) : nullptr;
    if (gather_bias_) {
      std::byte* gathered = call.scratch() + team_.tasks() * task_bytes_;
      (*gather_bias_)(gathered, bias);
      bias = gathered;
    }
    const std::byte* addend = has_addend_ ? call.input(Product::addend) : call.accumulates ? call.output() : nullptr;
    if (gather_addend_) {
      (*gather_addend_)(call.output(), addend);
      addend = call.output();
    }
    team_.run([&](int task) { run(call, task, bias, addend); });
    for (int task = 1; split_ == Split::depths && task < team_.tasks(); ++task) {
      add_elements(dtype_, call.output(), call.scratch() + task * task_bytes_, results_);
    }
  }

 private:
  enum class Split { batch, rows, columns, depths };

  /// Tasks share the smallest operand. Sharing the result costs most, because each needs a copy of it.
  Split best_split(bool is_weight_gradient, DType stored) const {
    const auto [rows, depths, columns] = gemm_.whole();
    if (std::ssize(x_offsets_) >= team_.tasks()) return Split::batch;
    if (stored == dtype_ && is_float(stored) && x_offsets_.size() == 1 &&
        depths.size() > 4 * std::max(rows.size(), columns.size()))
      return Split::depths;
    // The optimizer takes a weight by rows, so each core then updates the rows that it has in its cache.
    if (is_weight_gradient && rows.size() >= team_.tasks() * least_tile_rows) return Split::rows;
    const bool has_panels = columns.size() >= team_.tasks() * gemm_.panel_width();
    return has_panels && columns.size() > rows.size() ? Split::columns : Split::rows;
  }

  void run(const KernelCall& call, int task, const std::byte* bias, const std::byte* addend) const {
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
      const int64_t result = i * results_ * bytes_;
      gemm_({.a = call.input(Product::x) + x_offsets_[i] * bytes_,
             .b = is_packed_ ? call.input(Product::panels) : call.input(Product::y) + y_offsets_[i] * bytes_,
             .c = is_partial ? scratch : call.output() + result,
             .bias = is_partial ? nullptr : bias,
             .addend = is_partial || addend == nullptr ? nullptr : addend + result,
             .is_packed = is_packed_,
             .scales = block_ > 0 ? call.input<float>(Product::scales) : nullptr,
             .block = block_},
            block, scratch + partial_bytes_);
    }
  }

  DType dtype_;
  int64_t bytes_, block_;
  Gemm gemm_;
  Offsets x_offsets_, y_offsets_;
  int64_t results_;  // Of one product.
  bool has_bias_, has_addend_, is_packed_;
  std::optional<StridedCopy> gather_bias_, gather_addend_;
  Team team_;
  Split split_;
  int64_t partial_bytes_, task_bytes_;
};

/// For a product of so few rows that it takes as long as reading y does. Empty if the strides do not suit.
Launch prepare_thin_product(const KernelSetup& setup, const Matrices& m) {
  const Array& z = setup.outputs[0];
  const int64_t rows = z.count() / m.columns, bytes = size_of(z.dtype);
  const bool has_bias = has_input(setup, Product::bias), has_addend = has_input(setup, Product::addend),
             by_columns = m.y.row == 1;
  if (rows > ThinProduct::max_rows || !m.shares_y() || has_input(setup, Product::panels)) return {};
  const Strides x_rows = collapsed({with_last(m.batch, m.rows),
                                    {row_major_strides(with_last(m.batch, m.rows)), with_last(m.x.batch, m.x.row)}})
                             .strides[1];
  // Short rows of y are as well served by the usual kernel.
  constexpr int64_t long_row = 256;
  if (m.x.column != 1 || x_rows.size() > 1 || (!by_columns && (m.y.column != 1 || m.columns < long_row)) ||
      (has_bias && setup.inputs[Product::bias].strides[0] != 1) ||
      (has_addend && !same_places(z.sizes, z.strides, setup.inputs[Product::addend].strides))) {
    return {};
  }
  constexpr int64_t granule = Weights::block_granule;
  const Team team(setup.threads, static_cast<double>(m.depth * m.columns) / 2, ceil_div(m.columns, granule));
  const WeightLoops loops = weight_loops(setup.inputs[Product::y].dtype);
  return [=, multiply = by_columns ? loops.multiply_columns : loops.multiply_rows, block = block_of(setup),
          x_row = x_rows[0]](const KernelCall& call) {
    team.run([&](int task) {
      const Range columns = team.share(task, m.columns, granule);
      const int64_t first = columns.begin * bytes;
      multiply({call.input(Product::x),
                {call.input(Product::y), block > 0 ? call.input<float>(Product::scales) : nullptr, block},
                call.output() + first,
                has_bias ? call.input(Product::bias) + first : nullptr,
                has_addend         ? call.input(Product::addend) + first
                : call.accumulates ? call.output() + first
                                   : nullptr,
                rows,
                m.depth,
                columns.size(),
                x_row,
                columns.begin * m.y.column,
                by_columns ? m.y.column : m.y.row,
                m.columns});
    });
  };
}

Launch prepare_product(KernelSetup& setup) {
  const Matrices m(setup.op, setup.inputs[0], setup.inputs[1]);
  if (Launch thin = prepare_thin_product(setup, m)) return thin;
  return ProductKernel(setup, m);
}

/// Each pair is one element to a Gemm.
Launch prepare_pair_product(KernelSetup& setup) {
  for (Array& pairs : setup.inputs) {
    pairs.sizes.pop_back();
    pairs = {i32, pairs.sizes, row_major_strides(pairs.sizes), true};
  }
  return ProductKernel(setup, {setup.op, setup.inputs[0], setup.inputs[1]});
}

bool may_overwrite_addend(const Op& /*op*/, size_t input, size_t /*output*/) { return input == Product::addend; }

Launch prepare_pack(KernelSetup& setup) {
  const Array& y = setup.inputs[0];
  const size_t depth_axis = setup.op.get<Pack>().transpose ? 1 : 0, column_axis = 1 - depth_axis;
  const RightMatrix matrix(y.dtype, all_offsets({y.sizes[depth_axis]}, {y.strides[depth_axis]}), y.sizes[column_axis],
                           y.strides[column_axis]);
  const Team team(setup.threads, 2.0 * static_cast<double>(y.count()),
                  ceil_div(matrix.columns(), matrix.panel_width()));
  return [matrix, team](const KernelCall& call) {
    team.run([&](int task) {
      matrix.pack(call.output(), call.input(0), team.share(task, matrix.columns(), matrix.panel_width()));
    });
  };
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

std::vector<Cut> depth_cuts(Axes inputs, int64_t depth, const Array& z, int threads) {
  // Each thread fills a result of its own.
  if (z.count() > small_matrix && depth < 2 * least_tile_rows * threads) return {};
  return {{std::move(inputs), {Cut::accumulated}, depth / least_tile_rows}};
}

std::vector<Cut> product_cuts(const KernelSetup& setup) {
  const Array &x = setup.inputs[Product::x], &y = setup.inputs[Product::y], &z = setup.outputs[0];
  const MatmulOptions options = transpositions_of(setup.op);
  const int64_t row_axis = std::ssize(z.sizes) - 2;
  const bool is_packed = has_input(setup, Product::panels);
  std::vector<Cut> cuts;
  for (int64_t axis = 0; axis <= row_axis; ++axis) {
    Cut cut{Axes(setup.inputs.size(), Cut::whole), {axis}};
    cut.inputs[Product::x] =
        axis == row_axis ? std::ssize(x.sizes) - (options.transpose_x ? 1 : 2) : aligned_axis(x, z, axis);
    if (axis < row_axis) cut.inputs[Product::y] = aligned_axis(y, z, axis);
    if (has_input(setup, Product::addend)) cut.inputs[Product::addend] = axis;
    if (cut.inputs[Product::y] == Cut::whole) {
      if (!is_packed && y.count() > small_matrix) continue;
      cut.most_tiles = z.count() / z.sizes.back() / least_tile_rows;
    }
    cut.leads = is_packed && axis == 0;
    cuts.push_back(std::move(cut));
  }
  if (row_axis > 0 || setup.op.get_if<Matmul>() == nullptr) return cuts;
  const int64_t depth_axis = options.transpose_x ? 0 : 1;
  std::ranges::move(depth_cuts({depth_axis, options.transpose_y ? 1 : 0}, x.sizes[depth_axis], z, setup.threads),
                    std::back_inserter(cuts));
  return cuts;
}

void register_matmul_kernels(KernelTable& kernels) {
  kernels.add("matmul", name, Layout::any, {i8, u8, i16, i32, i64, c64, c128},
              {prepare_plain_product, unless_matrices});
  for (const char* op : {"matmul", "linear"}) {
    kernels.add(op, name, Layout::any, vector_dtypes(), {prepare_product, unless_matrices, {.cuts = product_cuts}});
  }
  kernels.add("product", name, Layout::any, vector_dtypes(),
              {prepare_product, {}, {.may_overwrite = may_overwrite_addend, .cuts = product_cuts}});
  kernels.add("pair_product", name, Layout::row_major, {i16}, {prepare_pair_product});
  kernels.add("pack", name, Layout::any, vector_dtypes(), {prepare_pack});
}

}  // namespace weft::detail::cpu
