#include "weft/backends/loops/fusion.h"

#include <algorithm>
#include <map>

#include "weft/backends/loops/formula.h"
#include "weft/ops/elementwise/binary_op.h"

namespace weft::detail {
namespace {

/// Steps that run as one, in the place of the last. That is valid while no other step has read one of their results.
struct Group {
  std::vector<int64_t> steps;
  bool open = true;
};

class Fuser {
 public:
  Fuser(Schedule& schedule, const std::string& backend, size_t max_steps)
      : schedule_(schedule),
        backend_(backend),
        max_steps_(max_steps),
        uses_(schedule.use_counts()),
        value_of_(uses_.size()),
        inner_uses_(uses_.size()),
        group_of_(uses_.size(), none) {}

  void run() {
    for (int64_t s = 0; s < std::ssize(schedule_.steps); ++s) assign(s);
    for (Group& group : groups_) {
      if (group.steps.size() < 2) continue;
      Step step = fused(group);
      for (const int64_t member : group.steps) schedule_.steps[member].entry = nullptr;
      schedule_.steps[group.steps.back()] = std::move(step);
    }
    std::erase_if(schedule_.steps, [](const Step& step) { return step.entry == nullptr; });
  }

 private:
  const Array& array(SlotId slot) const { return schedule_.slots[slot].array; }

  bool is_fusable(const Step& step) const {
    if (step.traits().may_overwrite != formula_may_overwrite) return false;
    const Aligned* aligned = step.inputs.size() > 1 ? step.op.get_if<Aligned>() : nullptr;
    return step.when == Step::When::each_run && step.entry->key.backend == backend_ &&
           (aligned == nullptr || aligned->axis == -1);
  }

  void assign(int64_t position) {
    const Step& step = schedule_.steps[position];
    const bool fusable = is_fusable(step);
    int64_t joined = none;
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const int64_t group = step.reads(i) ? group_of_[step.inputs[i]] : none;
      if (group == none || group == joined) continue;
      Group& source = groups_[group];
      const size_t steps = source.steps.size() + (joined != none ? groups_[joined].steps.size() : 0);
      if (!fusable || !source.open || array(step.inputs[i]).sizes != array(step.outputs[0]).sizes ||
          steps >= max_steps_) {
        source.open = false;
      } else if (joined == none) {
        joined = group;
      } else {
        for (const int64_t member : std::exchange(source.steps, {})) add(member, joined);
      }
    }
    if (!fusable) return;
    if (joined == none) {
      joined = std::ssize(groups_);
      groups_.emplace_back();
    }
    add(position, joined);
  }

  void add(int64_t position, int64_t group) {
    std::vector<int64_t>& steps = groups_[group].steps;
    steps.insert(std::ranges::upper_bound(steps, position), position);
    group_of_[schedule_.steps[position].outputs[0]] = group;
  }

  Step fused(const Group& group) {
    const Step& last = schedule_.steps[group.steps.back()];
    Fused op;
    std::vector<SlotId> inputs, outputs;
    for (const int64_t member : group.steps) {
      const Step& step = schedule_.steps[member];
      for (size_t i = 0; i < step.inputs.size(); ++i) {
        if (!step.reads(i)) continue;
        const SlotId input = step.inputs[i];
        if (++inner_uses_[input] > 1 || group_of_[input] == group_of_[last.outputs[0]]) continue;
        value_of_[input] = static_cast<int>(inputs.size());
        inputs.push_back(input);
        op.formula.inputs.push_back(array(input).dtype);
      }
    }
    for (const int64_t member : group.steps) {
      const Step& step = schedule_.steps[member];
      std::vector<int> operands;
      operands.reserve(step.inputs.size());
      for (size_t i = 0; i < step.inputs.size(); ++i)
        operands.push_back(step.reads(i) ? value_of_[step.inputs[i]] : -1);
      const SlotId result = step.outputs[0];
      value_of_[result] = op.formula.append(step.op, operands, array(result).dtype);
      op.ops += (op.ops.empty() ? "" : " ") + step.op.name();
      if (uses_[result] == inner_uses_[result]) continue;
      outputs.push_back(result);
      op.formula.outputs.push_back(value_of_[result]);
    }
    for (const SlotId input : inputs) inner_uses_[input] = 0;
    for (const SlotId output : outputs) inner_uses_[output] = 0;
    const KernelEntry& kernel = schedule_.table->at("fused", backend_, array(outputs[0]).dtype);
    // Steps that have one op can share a prepared kernel.
    const Op& shared = ops_.try_emplace({op.formula, op.ops}, op).first->second;
    return {shared, &kernel, std::move(inputs), std::move(outputs), last.origin};
  }

  Schedule& schedule_;
  const std::string& backend_;
  size_t max_steps_;
  std::vector<int32_t> uses_;
  std::vector<int32_t> value_of_, inner_uses_;  // By slot, in the group that is being fused.
  std::vector<int64_t> group_of_;               // By slot.
  std::vector<Group> groups_;
  std::map<std::pair<Formula, std::string>, Op> ops_;
};

}  // namespace

void fuse_elementwise(Schedule& schedule, const std::string& backend, size_t max_steps) {
  Fuser(schedule, backend, max_steps).run();
}

}  // namespace weft::detail
