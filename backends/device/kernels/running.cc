// A work item walks along one axis and carries a value.
#include "weft/backends/cpu/kernels/along_axis.h"
#include "weft/backends/device/kernels/kernels.h"
#include "weft/ops/reduce/cumulative_op.h"
#include "weft/ops/reduce/reduce_op.h"

namespace weft::detail::device {
namespace {

/// Gives the body x, and in it the item's `size` elements, from `first` on and `inner` apart.
KernelSource walk_along(const KernelSetup& setup, int64_t axis) {
  const cpu::AlongAxis along(setup.inputs[0], axis);
  KernelSource source(setup, along.outer * along.inner);
  source.buffer("x", Memory::input(setup, 0));
  source.buffer("y", Memory::output(setup));
  source.numbers({{"size", along.length}, {"inner", along.inner}});
  source.text("const Index first = item / inner * size * inner + item % inner;");
  return source;
}

template <char comparison>
Launch prepare_extreme(KernelSetup& setup) {
  KernelSource source = walk_along(setup, setup.op.get<ArgExtreme>().axis);
  source.type("T", setup.inputs[0].dtype);
  source.line(R"(T record = x[first];
  Index best = 0;
  for (Index i = 1; i < size && record == record; ++i) {{
    const T value = x[first + i * inner];
    if (value {} record || value != value) record = value, best = i;
  }}
  y[item] = best;)",
              std::string(1, comparison));
  return source.finish();
}

Launch prepare_cumsum(KernelSetup& setup) {
  const DType dtype = setup.inputs[0].dtype;
  const DType wide = dtype == f32 && stream_of(setup).driver().description().has_float64 ? f64 : dtype;
  KernelSource source = walk_along(setup, setup.op.get<Cumsum>().axis);
  source.type("T", wide);
  source.line("T total = x[first], excess = {};", literal(0, wide));
  source.text("y[first] = x[first];");
  source.text("for (Index i = 1, at = first + inner; i < size; ++i, at += inner) {");
  if (setup.inputs[1].present) {
    source.buffer("decay", Memory::input(setup, 1));
    source.line("  total = {};", expression(ScalarOp::multiply, wide, {"decay[at]", "total"}));
    source.line("  excess = {};", literal(0, wide));
  }
  source.text(accumulation(wide, "x[at]"));
  source.text("  y[at] = total;");
  source.text("}");
  return source.finish();
}

}  // namespace

void register_running_kernels(const Registrar& kernels) {
  kernels.add("argmax", Layout::row_major, computed_dtypes(reals), {prepare_extreme<'>'>});
  kernels.add("argmin", Layout::row_major, computed_dtypes(reals), {prepare_extreme<'<'>});
  kernels.add("cumsum", Layout::row_major, computed_dtypes(numbers), {prepare_cumsum});
}

}  // namespace weft::detail::device
