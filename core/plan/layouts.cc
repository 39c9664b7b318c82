#include <algorithm>
#include <map>

#include "weft/core/plan/transfers.h"
#include "weft/core/tensor/strides.h"

namespace weft::detail {
namespace {

Strides strides_in(Layout layout, const Sizes& sizes) {
  return layout == Layout::channels_last ? channels_last_strides(sizes) : row_major_strides(sizes);
}

class LayoutAssigner {
 public:
  LayoutAssigner(Schedule& schedule, const Optimizations& optimizations)
      : schedule_(schedule), optimizations_(optimizations), transfers_(schedule), leaves_plan_(schedule.slots.size()) {
    for (const SlotId result : schedule.results) leaves_plan_[result] = true;
    for (const Schedule::Write& write : schedule.writes) leaves_plan_[write.value] = true;
  }

  void run() {
    schedule_.buffers.reserve(schedule_.slots.size());
    for (Step& step : schedule_.take_steps()) {
      for (size_t i = 0; i < step.inputs.size(); ++i) {
        // A view of a constant that had to be copied may have grown too large to keep.
        if (step.when == Step::When::at_planning && step.reads(i) && !slot(step.inputs[i]).constant) unfold(step);
      }
      const bool idle = is_idle(step);
      for (size_t i = 0; i < step.inputs.size() && !idle; ++i) {
        if (step.reads(i)) step.inputs[i] = transfers_.located(step.inputs[i], schedule_.device_of(step), step.origin);
      }
      if (!elide_view(step)) lay_out(step, idle);
      schedule_.steps.push_back(std::move(step));
    }
    for (SlotId& result : schedule_.results) {
      if (schedule_.device_of(result) == schedule_.home) continue;
      result = transfers_.located(reordered(result, Layout::row_major, {}), schedule_.home, {});
    }
    // A parameter is written where its new value is.
    for (Schedule::Write& write : schedule_.writes) {
      write.target = transfers_.replica(write.target, schedule_.device_of(write.value));
    }
  }

 private:
  Slot& slot(SlotId id) { return schedule_.slots[id]; }
  bool is_small(SlotId id) { return slot(id).array.count() * size_of(slot(id).array.dtype) <= max_folded_bytes; }

  bool is_idle(const Step& step) {
    return std::ranges::none_of(
        step.outputs, [&](SlotId output) { return slot(output).array.present && slot(output).array.count() > 0; });
  }

  void unfold(Step& step) {
    step.when = Step::When::each_run;
    for (const SlotId output : step.outputs) slot(output).constant = false;
  }

  bool elide_view(Step& step) {
    if (step.traits().view == nullptr || !optimizations_.elide_views) return false;
    size_t viewed = 0;
    while (!step.reads(viewed)) ++viewed;
    const Slot& input = slot(step.inputs[viewed]);
    Slot& output = slot(step.outputs[0]);
    if (output.array.count() == 0) return false;
    const std::optional<View> view = step.traits().view(step.op, input.array, output.array.sizes);
    if (!view) return false;
    output.array.strides = view->strides;
    output.buffer = input.buffer;
    output.offset = input.offset + view->offset;
    for (size_t k = 1; k < step.outputs.size(); ++k) allocate(step.outputs[k], Layout::row_major, nullptr);
    step.when = Step::When::never;
    return true;
  }

  void lay_out(Step& step, bool idle) {
    const Layout layout = step.entry->key.layout;
    for (size_t i = 0; i < step.inputs.size() && layout != Layout::any && !idle; ++i) {
      const auto takes_any = step.traits().takes_any_strides;
      if (!step.reads(i) || (takes_any != nullptr && takes_any(step.op, i, slot(step.outputs[0]).array.sizes)))
        continue;
      step.inputs[i] = reordered(step.inputs[i], layout, step.origin);
      if (!slot(step.inputs[i]).constant) unfold(step);
    }
    if (!std::ranges::all_of(step.outputs, [&](SlotId output) { return is_small(output); })) unfold(step);
    if (idle) step.when = Step::When::never;

    const bool follows = layout == Layout::any && (step.op.signature().traits.elementwise || step.traits().keeps_order);
    for (const SlotId output : step.outputs) {
      allocate(output, layout, idle ? nullptr : schedule_.device_of(step));
      if (follows && !leaves_plan_[output]) follow_order(step, slot(output).array);
    }
  }

  /// Gives an output the memory order of the likest input, so that channels stay last from layer to layer.
  void follow_order(const Step& step, Array& output) {
    const Array* model = nullptr;
    for (size_t i = 0; i < step.inputs.size() && output.sizes.size() > 1; ++i) {
      if (!step.reads(i)) continue;
      const Array& input = slot(step.inputs[i]).array;
      bool orders_all = input.sizes.size() == output.sizes.size();
      for (size_t axis = 0; orders_all && axis < input.sizes.size(); ++axis) {
        orders_all = output.sizes[axis] == 1 || (input.sizes[axis] > 1 && input.strides[axis] != 0);
      }
      if (orders_all && (model == nullptr || (model->sizes != output.sizes && input.sizes == output.sizes)))
        model = &input;
    }
    if (model == nullptr || same_places(output.sizes, model->strides, output.strides)) return;
    output.strides = dense_strides(output.sizes, memory_order(model->strides));
  }

  void allocate(SlotId id, Layout layout, Device* device) {
    slot(id).array.strides = strides_in(layout, slot(id).array.sizes);
    schedule_.allocate(id, device);
  }

  /// The value in the given layout. Each value is copied into a layout at most once.
  SlotId reordered(SlotId id, Layout layout, const Origin& origin) {
    const Strides wanted = strides_in(layout, slot(id).array.sizes);
    if (wanted == slot(id).array.strides) return id;
    const auto [found, is_new] = reordered_.try_emplace({id, wanted}, none);
    if (!is_new) return found->second;
    if (same_places(slot(id).array.sizes, wanted, slot(id).array.strides)) {
      Slot alias = slot(id);
      alias.array.strides = wanted;
      return found->second = schedule_.add_slot(std::move(alias));
    }
    Step copy = schedule_.copy_step(id, wanted, origin);
    found->second = copy.outputs[0];
    if (optimizations_.fold_constants && slot(id).constant && is_small(id)) {
      copy.when = Step::When::at_planning;
      slot(found->second).constant = true;
    }
    schedule_.allocate(found->second, schedule_.device_of(id));
    schedule_.steps.push_back(std::move(copy));
    return found->second;
  }

  Schedule& schedule_;
  const Optimizations& optimizations_;
  Transfers transfers_;
  std::vector<bool> leaves_plan_;
  std::map<std::pair<SlotId, Strides>, SlotId> reordered_;
};

}  // namespace

void assign_layouts(Schedule& schedule, const Optimizations& optimizations) {
  LayoutAssigner(schedule, optimizations).run();
}

}  // namespace weft::detail
