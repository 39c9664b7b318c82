// A scatter without atomics, so that results repeat to the bit. A work item takes one lane of the target, a part of
// the picks, for which it has a copy of the target, and a range of the places that they may go to.

#include <algorithm>

#include "weft/backends/device/kernels/kernels.h"
#include "weft/backends/loops/op_nests.h"
#include "weft/core/tensor/sizes.h"
#include "weft/core/tensor/storage.h"

namespace weft::detail::device {
namespace {

constexpr int64_t max_copied_elements = 1 << 24, max_ranges = 64, least_picks = 64;

/// Combines the copies, and then what the target starts as, into the output.
Launch merge_copies(KernelSetup& setup, ScalarOp op, const Memory& copies, int64_t parts) {
  const Array &x = setup.inputs[0], &y = setup.outputs[0];
  Nest nest{y.sizes};
  int32_t total = nest.load(nest.access(0, x.dtype, x.strides));
  const Memory merged = parts > 1 ? Memory::scratch(setup, y.dtype, y.count()) : copies;
  if (parts > 0) total = nest.compute(op, y.dtype, {total, nest.load(nest.access(1, y.dtype, y.strides))});
  nest.store(nest.access(0, y.dtype, y.strides), total);
  Launch last = run_nest(setup, nest, {{Memory::input(setup, 0), merged}, {Memory::output(setup)}});
  return parts > 1 ? in_sequence({add_up_parts(setup, merged, copies, parts, y.count(), op), last}) : last;
}

}  // namespace

Launch prepare_scatter(KernelSetup& setup) {
  const Nest nest = scatter_nest(setup);
  const Term& term = nest.terms.back();
  const ArrayAccess& target = nest.access_of(term);
  const int64_t count = setup.outputs[0].count();
  if (nest.count() == 0) return merge_copies(setup, term.op, Memory::input(setup, 0), 0);

  // Each has the strides of the values, the indices and the target.
  LoopNest lanes{{}, {{}, {}, {}}}, picks = lanes;
  for (size_t loop = 0; loop < nest.sizes.size(); ++loop) {
    LoopNest& half = nest.reduces(target, loop) ? picks : lanes;
    half.sizes.push_back(nest.sizes[loop]);
    half.strides[0].push_back(nest.reads[0].strides[loop]);
    half.strides[1].push_back(nest.reads[term.index].strides[loop]);
    half.strides[2].push_back(target.strides[loop]);
  }
  const int64_t lane_count = product(lanes.sizes), pick_count = product(picks.sizes);
  const int64_t parts = std::max<int64_t>(std::min({pick_count / std::max(least_picks, target.length),
                                                    max_copied_elements / count, enough_items / lane_count}),
                                          1);
  const int64_t ranges =
      std::clamp<int64_t>(std::min(enough_items / (lane_count * parts), pick_count / parts / least_picks), 1,
                          std::min(max_ranges, target.length));
  // The totals, and then the excess of each.
  const Memory copies = Memory::scratch(setup, term.dtype, 2 * parts * count);

  KernelSource source(setup, lane_count * parts * ranges);
  source.type("T", term.dtype);
  source.buffer("values", Memory::input(setup, 2));
  source.buffer("indices", Memory::input(setup, 1));
  source.buffer("totals", copies);
  source.numbers({{"lanes", lane_count},
                  {"parts", parts},
                  {"picks", pick_count},
                  {"count", count},
                  {"excesses", parts * count},
                  {"range", ceil_div(target.length, ranges)},
                  {"step", target.step}});
  source.text("const Index lane = item % lanes, part = item / lanes % parts, first = item / lanes / parts * range;");
  const std::vector<std::string> start = source.offsets("lane", collapsed(lanes));
  source.line("values += {}, indices += {}, totals += part * count + {};", start[0], start[1], start[2]);
  source.text("for (Index i = part; i < picks; i += parts) {");
  const std::vector<std::string> pick = source.offsets("i", collapsed(picks));
  read_index(source, "at", message("indices[{}]", pick[1]), target.length, term.wraps, *setup.device->origin);
  source.text("if (at < first || at >= first + range) continue;");
  source.text("T total = totals[at * step], excess = totals[excesses + at * step];");
  source.text(accumulation(term.op, term.dtype, message("values[{}]", pick[0])));
  source.text("totals[at * step] = total, totals[excesses + at * step] = excess;");
  source.text("}");
  const Launch clear = fill_with_identity(setup, copies, 2 * parts * count, term.op);
  return in_sequence({clear, source.finish(), merge_copies(setup, term.op, copies, parts)});
}

}  // namespace weft::detail::device
