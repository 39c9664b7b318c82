#include "weft/core/runtime/plan_summary.h"

#include <sstream>

#include "weft/core/runtime/plan.h"
#include "weft/core/tensor/strides.h"

namespace weft::detail {
namespace {

std::string prefix_of(const Device* device) { return device != nullptr ? device->backend() + " " : ""; }

std::string place_text(const Buffer& buffer) {
  switch (buffer.kind) {
    case Buffer::Kind::arena:
      return message("arena+{}", buffer.position);
    case Buffer::Kind::input:
      return message("input {}", buffer.position);
    case Buffer::Kind::output:
      return message("output {}", buffer.position);
    case Buffer::Kind::parameter:
      return message("\"{}\"", buffer.parameter.name());
    case Buffer::Kind::inner:
      return "scratch";
    case Buffer::Kind::constant:
      break;
  }
  return "constant";
}

std::string definition_text(const Schedule& schedule, SlotId id) {
  const Slot& slot = schedule.slots[id];
  const Array& array = slot.array;
  std::string text = message("%{}: {}", id, TensorType{array.dtype, shape_of(array.sizes)});
  if (!same_places(array.sizes, array.strides, row_major_strides(array.sizes)))
    text += message(" strides {}", array.strides);
  if (array.count() == 0) return text;
  const Buffer& buffer = schedule.buffers[slot.buffer];
  return message("{} @ {}{}", text, prefix_of(buffer.device), place_text(buffer));
}

std::string indented(const std::string& text) {
  std::istringstream lines(text);
  std::string result;
  for (std::string line; std::getline(lines, line);) result += "    " + line + "\n";
  return result;
}

std::string step_text(const Schedule& schedule, const Step& step) {
  std::vector<std::string> outputs, inputs;
  for (const SlotId output : step.outputs) {
    const bool unread = output != step.outputs[0] && !schedule.slots[output].array.present;
    outputs.push_back(unread ? message("%{}", output) : definition_text(schedule, output));
  }
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    inputs.push_back(step.inputs[i] == none ? "none" : message(step.reads(i) ? "%{}" : "shape of %{}", step.inputs[i]));
  }
  const char* when = step.when == Step::When::never         ? ", elided"
                     : step.when == Step::When::at_planning ? ", folded"
                                                            : "";
  const std::string line = message("{} = {}({})  # {}{}{}\n", join(outputs), step.op, join(inputs), step.entry->key,
                                   when, step.origin.scope ? ", in " + *step.origin.scope : "");
  return step.traits().describe != nullptr ? line + indented(step.traits().describe(schedule.setup_of(step, 1))) : line;
}

void add_body(const PlanSummary& body, PlanSummary& summary) {
  summary.kernels.insert(summary.kernels.end(), body.kernels.begin(), body.kernels.end());
  summary.arena_bytes += body.arena_bytes;
  summary.peak_live_bytes += body.peak_live_bytes;
  summary.text += indented(body.text);
}

}  // namespace

PlanSummary Plan::summary() const {
  PlanSummary summary{{}, schedule_->fallbacks, 0, 0, {}};
  std::vector<bool> defined(schedule_->slots.size());
  for (const Step& step : schedule_->steps) {
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (!step.reads(i) || defined[step.inputs[i]]) continue;
      defined[step.inputs[i]] = true;
      summary.text += definition_text(*schedule_, step.inputs[i]) + "\n";
    }
    for (const SlotId output : step.outputs) defined[output] = true;
    summary.kernels.push_back(step.entry->key);
    summary.text += step_text(*schedule_, step);
    if (const auto bodies = bodies_.find(&step); bodies != bodies_.end()) {
      for (const auto& plan : bodies->second.plans) add_body(plan->summary(), summary);
      summary.arena_bytes += bodies->second.scratch_bytes;
      summary.peak_live_bytes += bodies->second.scratch_bytes;
    }
    for (const Step& part : step.parts) {
      summary.kernels.push_back(part.entry->key);
      summary.text += indented(step_text(*schedule_, part));
    }
  }
  for (const Place& place : places_) {
    summary.arena_bytes += place.arena_size.bytes;
    summary.peak_live_bytes += place.arena_size.peak_live_bytes;
    summary.text += message("{}arena: {} bytes\n", prefix_of(place.device), place.arena_size.bytes);
  }
  if (!summary.fallbacks.empty()) summary.text += message("fallbacks: {}\n", join(summary.fallbacks));
  return summary;
}

}  // namespace weft::detail
