// Reductions take one or two passes and no atomics, so that results repeat to the bit.
#include <cmath>

#include "weft/backends/device/kernels/kernels.h"
#include "weft/ops/elementwise/binary_op.h"
#include "weft/ops/reduce/reduce_op.h"

namespace weft::detail::device {
namespace {

// One work item folds a run of up to this length alone. Longer ones are split, unless there are items enough.
constexpr int64_t max_unsplit_length = 256;
constexpr int64_t enough_totals = 1 << 18;

DType total_dtype(DType dtype) { return is_half(dtype) ? f32 : dtype; }

std::string identity(ScalarOp primitive, DType dtype) {
  if (primitive == ScalarOp::add || primitive == ScalarOp::multiply)
    return literal(primitive == ScalarOp::multiply, dtype);
  const bool lowest = primitive == ScalarOp::maximum;
  if (is_float(dtype)) return lowest ? "-INFINITY" : "INFINITY";
  if (dtype == boolean || dtype == u8) return lowest ? "0" : dtype == u8 ? "255" : "1";
  return message(lowest ? "-(LARGEST_I64 >> {}) - 1" : "LARGEST_I64 >> {}", 64 - 8 * size_of(dtype));
}

/// A folding's loops, apart: over the results, and over the elements of each.
struct Loops {
  LoopNest kept{{}, {{}, {}}}, reduced{{}, {{}}};

  explicit Loops(const LoopNest& nest) {
    for (size_t axis = 0; axis < nest.sizes.size(); ++axis) {
      LoopNest& part = nest.strides[0][axis] != 0 ? kept : reduced;
      part.sizes.push_back(nest.sizes[axis]);
      part.strides.back().push_back(nest.strides[1][axis]);
    }
    kept.strides[0] = row_major_strides(kept.sizes);
    kept = collapsed(kept);
    reduced = collapsed(reduced);
  }
};

/// Writes `parts` totals for each result, side by side.
Launch fold_in_parts(const KernelSetup& setup, const Memory& to, const Memory& from, const Folding& folding,
                     int64_t parts) {
  const Loops loops(folding.nest);
  const DType wide = total_dtype(from.dtype);
  const int64_t results = product(loops.kept.sizes);
  KernelSource source(setup, results * parts);
  source.type("T", wide);
  source.buffer("x", from);
  source.buffer("y", to);
  source.numbers({{"results", results}, {"parts", parts}, {"size", product(loops.reduced.sizes)}});
  // Neighbouring items read neighbouring elements.
  source.text(parts > 1 && loops.reduced.strides[0].back() == 1
                  ? "const Index result = item / parts, part = item % parts;"
                  : "const Index result = item % results, part = item / results;");
  source.line("x += {};", source.offsets("result", loops.kept)[1]);
  source.line("T total = {}, excess = total;", identity(folding.primitive, wide));
  source.text("for (Index i = part; i < size; i += parts) {");
  source.line("  const T element = {};",
              converted(message("x[{}]", source.offsets("i", loops.reduced)[0]), from.dtype, wide));
  source.text(folding.primitive == ScalarOp::add
                  ? accumulation(wide, "element")
                  : message("total = {};", expression(folding.primitive, wide, {"total", "element"})));
  source.text("}");
  if (folding.negates) source.line("total = {};", expression(ScalarOp::neg, wide, {"total"}));
  source.line("y[result * parts + part] = {};", converted("total", wide, to.dtype));
  return source.finish();
}

Launch prepare_reduction(KernelSetup& setup, ScalarOp primitive) {
  const Array& x = setup.inputs[0];
  const Sizes kept = sizes_of(setup.op.get<Reduction>().result(type_of(x), true).shape);
  const Strides spread = broadcast_strides(kept, row_major_strides(kept), std::ssize(kept));
  return fold(setup, Memory::output(setup), Memory::input(setup, 0), {primitive, {x.sizes, {spread, x.strides}}});
}

Launch prepare_subtract_grad(KernelSetup& setup) {
  const Array& dout = setup.inputs[2];
  const int64_t rank = std::ssize(dout.sizes);
  std::vector<Launch> launches;
  for (size_t k = 0; k < 2; ++k) {
    const Array& dx = setup.outputs[k];
    if (!dx.present || dx.count() == 0) continue;
    const int64_t first_axis = setup.op.get<Aligned>().first_axis(std::ssize(dx.sizes), rank);
    const Strides spread = broadcast_strides(dx.sizes, row_major_strides(dx.sizes), rank, first_axis);
    launches.push_back(fold(setup, Memory::output(setup, k), Memory::input(setup, 2),
                            {ScalarOp::add, {dout.sizes, {spread, dout.strides}}, k == 1}));
  }
  return in_sequence(std::move(launches));
}

}  // namespace

Launch fold(KernelSetup& setup, const Memory& to, const Memory& from, const Folding& folding) {
  const Loops loops(folding.nest);
  const int64_t results = product(loops.kept.sizes), length = product(loops.reduced.sizes);
  // Both passes then add about as many numbers in a row.
  const int64_t parts = std::min(static_cast<int64_t>(std::sqrt(length)), enough_totals / results);
  if (length <= max_unsplit_length || parts <= 1) return fold_in_parts(setup, to, from, folding, 1);
  const Memory totals = Memory::scratch(setup, total_dtype(from.dtype), results * parts);
  const Folding of_totals{folding.primitive, {{results, parts}, {{1, 0}, {parts, 1}}}, folding.negates};
  return in_sequence({fold_in_parts(setup, totals, from, {folding.primitive, folding.nest}, parts),
                      fold_in_parts(setup, to, totals, of_totals, 1)});
}

void register_reduce_kernels(const Registrar& kernels) {
  const auto add = [&](const char* op, ScalarOp primitive, Kinds kinds) {
    const auto prepare = [primitive](KernelSetup& setup) { return prepare_reduction(setup, primitive); };
    kernels.add(op, Layout::any, computed_dtypes(kinds), {prepare});
  };
  add("sum", ScalarOp::add, all_kinds);
  add("prod", ScalarOp::multiply, all_kinds);
  add("max", ScalarOp::maximum, ordered);
  add("min", ScalarOp::minimum, ordered);
  kernels.add("subtract_grad", Layout::any, dtypes_of(numbers), {prepare_subtract_grad});
}

}  // namespace weft::detail::device
