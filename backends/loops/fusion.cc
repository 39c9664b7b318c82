#include "weft/backends/loops/fusion.h"

#include <algorithm>
#include <map>
#include <memory_resource>
#include <unordered_map>

#include "weft/backends/loops/formula.h"
#include "weft/ops/elementwise/binary.h"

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
        group_of_(schedule.slots.size(), none) {}

  void run() {
    for (int64_t s = 0; s < std::ssize(schedule_.steps); ++s) assign(s);
    std::vector<Step> steps;
    steps.reserve(schedule_.steps.size());
    for (int64_t s = 0; s < std::ssize(schedule_.steps); ++s) {
      Step& step = schedule_.steps[s];
      const int64_t group = step.outputs.empty() ? none : group_of_[step.outputs[0]];
      if (group == none || groups_[group].steps.size() == 1) {
        steps.push_back(std::move(step));
      } else if (groups_[group].steps.back() == s) {
        steps.push_back(fused(groups_[group]));
      }
    }
    schedule_.steps = std::move(steps);
  }

 private:
  const Array& array(SlotId slot) const { return schedule_.slots[slot].array; }

  bool is_fusable(const Step& step) const {
    if (step.traits().may_overwrite != formula_may_overwrite) return false;
    const Aligned* aligned = step.op.get_if<Aligned>();
    return step.when == Step::When::each_run && step.entry->key.backend == backend_ &&
           (aligned == nullptr || aligned->axis == -1);
  }

  void assign(int64_t position) {
    const Step& step = schedule_.steps[position];
    const bool fusable = is_fusable(step);
    Group joined;
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (!step.reads(i) || group_of_[step.inputs[i]] == none) continue;
      Group& source = groups_[group_of_[step.inputs[i]]];
      if (fusable && source.open && array(step.inputs[i]).sizes == array(step.outputs[0]).sizes &&
          joined.steps.size() + source.steps.size() < max_steps_) {
        joined.steps.insert(joined.steps.end(), source.steps.begin(), source.steps.end());
        source.steps = {};
      }
      source.open = false;
    }
    if (!fusable) return;
    joined.steps.push_back(position);
    std::ranges::sort(joined.steps);
    for (const int64_t member : joined.steps) group_of_[schedule_.steps[member].outputs[0]] = std::ssize(groups_);
    groups_.push_back(std::move(joined));
  }

  Step fused(const Group& group) {
    const Step& last = schedule_.steps[group.steps.back()];
    Fused op;
    std::vector<SlotId> inputs, outputs;
    std::pmr::monotonic_buffer_resource memory;
    std::pmr::unordered_map<SlotId, int> value_of(&memory), inner_uses(&memory);
    for (const int64_t member : group.steps) {
      const Step& step = schedule_.steps[member];
      for (size_t i = 0; i < step.inputs.size(); ++i) {
        if (!step.reads(i)) continue;
        const SlotId input = step.inputs[i];
        if (++inner_uses[input] > 1 || group_of_[input] == group_of_[last.outputs[0]]) continue;
        value_of[input] = static_cast<int>(inputs.size());
        inputs.push_back(input);
        op.formula.inputs.push_back(array(input).dtype);
      }
    }
    for (const int64_t member : group.steps) {
      const Step& step = schedule_.steps[member];
      std::vector<int> operands;
      operands.reserve(step.inputs.size());
      for (size_t i = 0; i < step.inputs.size(); ++i) operands.push_back(step.reads(i) ? value_of[step.inputs[i]] : -1);
      const SlotId result = step.outputs[0];
      value_of[result] = op.formula.append(step.op, operands, array(result).dtype);
      op.ops += (op.ops.empty() ? "" : " ") + step.op.name();
      if (uses_[result] == inner_uses[result]) continue;
      outputs.push_back(result);
      op.formula.outputs.push_back(value_of[result]);
    }
    const KernelEntry& kernel = schedule_.table->at("fused", backend_, array(outputs[0]).dtype);
    // Steps that have one op can share a prepared kernel.
    const Op& shared = ops_.try_emplace({op.formula, op.ops}, op).first->second;
    return {shared, &kernel, std::move(inputs), std::move(outputs), last.origin};
  }

  Schedule& schedule_;
  const std::string& backend_;
  size_t max_steps_;
  std::vector<int32_t> uses_;
  std::vector<int64_t> group_of_;  // By slot.
  std::vector<Group> groups_;
  std::map<std::pair<Formula, std::string>, Op> ops_;
};

}  // namespace

void fuse_elementwise(Schedule& schedule, const std::string& backend, size_t max_steps) {
  Fuser(schedule, backend, max_steps).run();
}

}  // namespace weft::detail
