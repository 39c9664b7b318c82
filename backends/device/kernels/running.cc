// Kernels that walk along one axis and carry a value.

#include <algorithm>
#include <cmath>

#include "weft/backends/cpu/kernels/along_axis.h"
#include "weft/backends/device/kernels/kernels.h"
#include "weft/ops/reduce/cumulative_op.h"
#include "weft/ops/reduce/reduce_op.h"

namespace weft::detail::device {
namespace {

/// The walks along an axis, each cut into stretches.
struct Walks : cpu::AlongAxis {
  int64_t parts = std::min(parts_for(length, outer* inner), static_cast<int64_t>(std::sqrt(length)) + 1);

  /// Gives the body x, and the walk's elements, from `first` on and `inner` apart. Of those, the item takes `begin` to
  /// `end`, unless it is alone with its walk.
  KernelSource source(const KernelSetup& setup, bool is_alone = false) const {
    KernelSource source(setup, outer * inner * (is_alone ? 1 : parts));
    source.buffer("x", Memory::input(setup, 0));
    source.numbers({{"size", length}, {"inner", inner}, {"walks", outer * inner}, {"parts", parts}});
    source.text(
        R"(const Index walk = item % walks, part = item / walks, first = walk / inner * size * inner + walk % inner;
  const Index begin = (i64)size * part / parts, end = (i64)size * (part + 1) / parts;)");
    return source;
  }
};

/// Each item finds the best of its stretch, and then one for each walk the best of those.
template <char comparison>
Launch prepare_extreme(KernelSetup& setup) {
  const Walks walks{{setup.inputs[0], setup.op.get<ArgExtreme>().axis}};
  const Memory y = Memory::output(setup);
  const Memory leaders = walks.parts > 1 ? Memory::scratch(setup, i64, walks.outer * walks.inner * walks.parts) : y;
  const auto pass = [&](bool is_second) {
    KernelSource source = walks.source(setup, is_second);
    source.type("T", setup.inputs[0].dtype);
    source.buffer("y", is_second ? y : leaders);
    if (is_second) source.buffer("leaders", leaders);
    source.line(R"(Index best = {1};
  T record = x[first + best * inner];
  for (Index i = {2}; i < {3} && record == record; ++i) {{
    const Index place = {4};
    const T value = x[first + place * inner];
    if (value {0} record || value != value) record = value, best = place;
  }}
  y[item] = best;)",
                std::string(1, comparison), is_second ? "leaders[walk]" : "begin", is_second ? "1" : "begin + 1",
                is_second ? "parts" : "end", is_second ? "leaders[i * walks + walk]" : "i");
    return source.finish();
  };
  return walks.parts > 1 ? in_sequence({pass(false), pass(true)}) : pass(false);
}

/// Each item first sums its stretch alone, and then again from the totals of those before it. A decay makes one item
/// take the whole walk, as the product of a stretch's decays could overflow where no total does.
Launch prepare_cumsum(KernelSetup& setup) {
  const DType dtype = setup.inputs[0].dtype;
  const DType wide = dtype == f32 && stream_of(setup).driver().description().has_float64 ? f64 : dtype;
  const bool decays = setup.inputs[1].present;
  Walks walks{{setup.inputs[0], setup.op.get<Cumsum>().axis}};
  if (decays) walks.parts = 1;
  const Memory totals = Memory::scratch(setup, wide, walks.outer * walks.inner * walks.parts);
  const auto pass = [&](bool is_last) {
    KernelSource source = walks.source(setup);
    source.type("T", wide);
    source.buffer("totals", totals);
    source.line("T total = x[first + begin * inner], excess = {};", literal(0, wide));
    if (is_last) {
      source.buffer("y", Memory::output(setup));
      source.line("for (Index i = 0; i < part; ++i) {}", accumulation(ScalarOp::add, wide, "totals[i * walks + walk]"));
      source.text("y[first + begin * inner] = total;");
    }
    source.text("for (Index i = begin + 1, at = first + i * inner; i < end; ++i, at += inner) {");
    if (decays) {
      source.buffer("decay", Memory::input(setup, 1));
      source.line("  total = {};", expression(ScalarOp::multiply, wide, {"decay[at]", "total"}));
      source.line("  excess = {};", literal(0, wide));
    }
    source.text(accumulation(ScalarOp::add, wide, "x[at]"));
    source.text(is_last ? "  y[at] = total;\n  }" : "}\n  totals[item] = total;");
    return source.finish();
  };
  return walks.parts > 1 ? in_sequence({pass(false), pass(true)}) : pass(true);
}

}  // namespace

void register_running_kernels(const Registrar& kernels) {
  kernels.add("argmax", Layout::row_major, computed_dtypes(reals), {prepare_extreme<'>'>});
  kernels.add("argmin", Layout::row_major, computed_dtypes(reals), {prepare_extreme<'<'>});
  kernels.add("cumsum", Layout::row_major, computed_dtypes(numbers), {prepare_cumsum});
}

}  // namespace weft::detail::device
