// Large products of floats go to the device's BLAS. For the rest, a work item adds up one element.

#include <algorithm>
#include <climits>

#include "weft/backends/device/kernels/kernels.h"
#include "weft/backends/matrices.h"
#include "weft/core/plan/transfers.h"

namespace weft::detail::device {
namespace {

Sizes with_matrix(Sizes batch, int64_t row, int64_t column) {
  batch.insert(batch.end(), {row, column});
  return batch;
}

bool has_bias(const KernelSetup& setup) { return setup.inputs.size() > 2 && setup.inputs[2].present; }

Launch multiply_plainly(const KernelSetup& setup, const Matrices& m) {
  const Array& z = setup.outputs[0];
  KernelSource source(setup, z.count());
  source.type("T", z.dtype);
  source.buffer("x", Memory::input(setup, 0));
  source.buffer("y", Memory::input(setup, 1));
  source.buffer("z", Memory::output(setup));
  source.numbers({{"rows", m.rows}, {"depth", m.depth}, {"columns", m.columns}});
  source.numbers({{"x_row", m.x.row}, {"x_column", m.x.column}, {"y_row", m.y.row}, {"y_column", m.y.column}});
  source.text("const Index column = item % columns, row = item / columns % rows, matrix = item / columns / rows;");
  const std::vector<std::string> at =
      source.offsets("matrix", collapsed({m.batch, {row_major_strides(m.batch), m.x.batch, m.y.batch}}));
  source.line("x += {} + row * x_row;", at[1]);
  source.line("y += {} + column * y_column;", at[2]);
  source.line("T total = {};", literal(0, z.dtype));
  source.text("for (Index k = 0; k < depth; ++k) {");
  source.line("  const T term = {};", expression(ScalarOp::multiply, z.dtype, {"x[k * x_column]", "y[k * y_row]"}));
  source.line("  total = {};", expression(ScalarOp::add, z.dtype, {"total", "term"}));
  source.text("}");
  if (has_bias(setup)) {
    source.buffer("bias", Memory::input(setup, 2));
    source.number("bias_step", setup.inputs[2].strides[0]);
    source.text("total += bias[column * bias_step];");
  }
  source.text("z[item] = total;");
  return source.finish();
}

/// An operand as BLAS reads it: where it lies, or else from a row-major copy.
class BlasOperand {
 public:
  BlasOperand(const Sizes& batch, int64_t rows, int64_t columns, const MatrixStrides& strides)
      : sizes_(with_matrix(batch, rows, columns)), strides_(with_matrix(strides.batch, strides.row, strides.column)) {
    const Strides steps = collapsed({batch, {row_major_strides(batch), strides.batch}}).strides[1];
    const bool by_rows = (strides.column == 1 || columns == 1) && (strides.row >= columns || rows == 1);
    const bool by_columns = (strides.row == 1 || rows == 1) && (strides.column >= rows || columns == 1);
    needs_copy_ = steps.size() > 1 || steps[0] < 0 || !(by_rows || by_columns);
    // One matrix that serves the whole batch is copied once.
    if (steps == Strides{0}) std::fill_n(sizes_.begin(), batch.size(), 1);
    layout_ = needs_copy_ ? ProductShape::Operand{false, columns, steps == Strides{0} ? 0 : rows * columns}
              : by_rows   ? ProductShape::Operand{false, rows == 1 ? columns : strides.row, steps[0]}
                          : ProductShape::Operand{true, columns == 1 ? rows : strides.column, steps[0]};
  }

  const ProductShape::Operand& layout() const { return layout_; }

  /// Appends the copy, if one is needed.
  Memory memory(KernelSetup& setup, size_t input, std::vector<Launch>& launches) const {
    const Memory given = Memory::input(setup, input);
    if (!needs_copy_) return given;
    const Memory copy = Memory::scratch(setup, given.dtype, product(sizes_));
    launches.push_back(strided_copy(setup, copy, given, {sizes_, {row_major_strides(sizes_), strides_}}));
    return copy;
  }

 private:
  Sizes sizes_;
  Strides strides_;
  bool needs_copy_;
  ProductShape::Operand layout_;
};

/// BLAS counts in ints.
bool suits_blas(const KernelSetup& setup, const Matrices& m) {
  const Array& z = setup.outputs[0];
  const auto fits = [&](const Array& array, int64_t side) {
    return extent_of(array).count <= INT_MAX && product(m.batch) * side <= INT_MAX / m.depth;
  };
  return is_float(z.dtype) && static_cast<double>(z.count()) * static_cast<double>(m.depth) >= min_library_work &&
         z.count() <= INT_MAX && fits(setup.inputs[0], m.rows) && fits(setup.inputs[1], m.shares_y() ? 0 : m.columns);
}

Launch prepare_product(KernelSetup& setup) {
  const Matrices m(setup.op, setup.inputs[0], setup.inputs[1]);
  if (!suits_blas(setup, m)) return multiply_plainly(setup, m);
  const BlasOperand x(m.batch, m.rows, m.depth, m.x), y(m.batch, m.depth, m.columns, m.y);
  const Memory z = Memory::output(setup);
  ProductShape shape{z.dtype, product(m.batch), m.rows, m.depth, m.columns, x.layout(), y.layout(), has_bias(setup)};
  if (m.shares_y() && !shape.x.transposed && shape.x.batch_stride == m.rows * shape.x.leading_stride) {
    shape.rows *= std::exchange(shape.batch, 1);
  }
  Stream::Routine routine = stream_of(setup).product(shape);
  if (!routine) return multiply_plainly(setup, m);

  std::vector<Launch> launches;
  if (shape.accumulates) {
    const LoopNest spread{{shape.batch * shape.rows, m.columns}, {{m.columns, 1}, {0, setup.inputs[2].strides[0]}}};
    launches.push_back(strided_copy(setup, z, Memory::input(setup, 2), spread));
  }
  const Memory left = x.memory(setup, 0, launches), right = y.memory(setup, 1, launches);
  launches.push_back(call_routine(std::move(routine), left, right, z));
  return in_sequence(std::move(launches));
}

}  // namespace

void register_matmul_kernels(const Registrar& kernels) {
  kernels.add("matmul", Layout::any, computed_dtypes(numbers), {prepare_product, unless_matrices});
  kernels.add("linear", Layout::any, computed_dtypes(floats), {prepare_product, unless_matrices});
}

}  // namespace weft::detail::device
