#include "weft/backends/loops/fused_steps.h"

#include <algorithm>
#include <cstring>

#include "weft/backends/loops/joining.h"
#include "weft/backends/loops/op_nests.h"

namespace weft::detail {

FusedSteps::FusedSteps(Schedule& schedule, const std::vector<Step>& steps, std::string backend)
    : schedule_(schedule),
      steps_(steps),
      backend_(std::move(backend)),
      whole_slot_(schedule.buffers.size(), none),
      is_computed_(schedule.buffers.size()) {
  for (auto slot = static_cast<SlotId>(schedule.slots.size()); slot-- > 0;) {
    if (schedule.slots[slot].buffer != none) whole_slot_[schedule.slots[slot].buffer] = slot;
  }
  for (const Step& step : steps) {
    if (step.when == Step::When::never) continue;
    for (const SlotId output : step.outputs) is_computed_[schedule.slots[output].buffer] = true;
  }
}

bool FusedSteps::may_fuse(const Step& step) const {
  return step.when == Step::When::each_run && step.traits().nest != nullptr && step.entry->key.backend == backend_;
}

Nest FusedSteps::nest_of(int32_t position) const {
  const Step& step = steps_[position];
  Nest nest = step.traits().nest(schedule_.setup_of(step, 1));
  const auto locate = [&](std::vector<ArrayAccess>& accesses, const std::vector<SlotId>& slots) {
    for (ArrayAccess& access : accesses) {
      const Slot& slot = schedule_.slots[slots[access.source]];
      access.source = slot.buffer;
      access.offset += slot.offset;
    }
  };
  locate(nest.reads, step.inputs);
  locate(nest.writes, step.outputs);
  const auto is_empty = [](const ArrayAccess& access) { return access.length == 0; };
  if (nest.count() == 0 || std::ranges::any_of(nest.reads, is_empty)) return {};
  for (Term& term : nest.terms) {
    if (term.can_fail()) term.site = position;
  }
  return nest;
}

std::optional<int64_t> FusedSteps::known_number(const ArrayAccess& access) const {
  const Buffer& buffer = schedule_.buffers[access.source];
  const int64_t bytes = size_of(access.dtype);
  int64_t bits = 0;
  if (!buffer.constant || is_computed_[access.source] || std::cmp_greater(bytes, sizeof(bits)) || access.step != 0 ||
      fastest_loop(access) >= 0) {
    return std::nullopt;
  }
  std::memcpy(&bits, buffer.constant->bytes().data() + access.offset * bytes, bytes);
  return bits;
}

void FusedSteps::inline_numbers(Nest& nest) const {
  bool has_changed = false;
  for (Term& term : nest.terms) {
    if (term.initial != Term::absent &&
        known_number(nest.reads[term.initial]) == identity_of(term.op, term.dtype).number) {
      term.initial = Term::absent;
      has_changed = true;
    }
    if (term.kind != Term::Kind::load || term.index != Term::absent) continue;
    if (const std::optional<int64_t> bits = known_number(nest.access_of(term))) {
      term = {.kind = Term::Kind::literal, .dtype = term.dtype, .number = *bits};
      has_changed = true;
    }
  }
  if (has_changed) nest.prune();
}

SlotId FusedSteps::slot_of(const Nest& nest, const ArrayAccess& access) {
  Array array{access.dtype, nest.sizes, access.strides, true};
  for (size_t loop = 0; loop < nest.sizes.size(); ++loop) {
    if (access.strides[loop] == 0) array.sizes[loop] = 1;
  }
  if (access.length != 1) {
    array.sizes.push_back(access.length);
    array.strides.push_back(access.step);
  }
  const Slot& whole = schedule_.slots[whole_slot_[access.source]];
  const bool is_whole = whole.offset == access.offset && whole.array.present && whole.array.sizes == array.sizes &&
                        same_places(array.sizes, array.strides, whole.array.strides);
  return is_whole ? whole_slot_[access.source] : schedule_.add_slot({std::move(array), access.source, access.offset});
}

Step FusedSteps::step_of(Nest nest, const std::vector<int32_t>& members) {
  Fused fused;
  for (Term& term : nest.terms) {
    if (term.site == Term::absent) continue;
    fused.sites.push_back(steps_[term.site].origin);
    term.site = static_cast<int32_t>(fused.sites.size()) - 1;
  }
  fused.terms = nest.terms;
  const bool can_fail = !fused.sites.empty();
  // Steps that have one op can share a prepared kernel.
  Step step{can_fail ? Op(std::move(fused)) : ops_.try_emplace(nest.terms, std::move(fused)).first->second,
            &schedule_.table->at(can_fail ? "fused_with_checks" : "fused", backend_, nest.writes[0].dtype),
            {schedule_.add_slot({{boolean, nest.sizes, Strides(nest.sizes.size())}})},
            {},
            steps_[members.back()].origin};
  for (const ArrayAccess& access : nest.reads) step.inputs.push_back(slot_of(nest, access));
  for (const ArrayAccess& access : nest.writes) step.outputs.push_back(slot_of(nest, access));
  step.members.reserve(members.size());
  for (const int32_t member : members) step.members.push_back(steps_[member].origin);
  return step;
}

}  // namespace weft::detail
