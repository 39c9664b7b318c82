#include <algorithm>
#include <queue>

#include "weft/core/plan/transfers.h"

namespace weft::detail {
namespace {

/// Of the steps that are ready, the most urgent goes first.
enum class Urgency { free, upload, device, download, feeds_device, host, waits_for_device };

/// For each step, the steps that read what it writes. A view writes nothing, and its readers follow its source.
std::vector<std::vector<size_t>> readers_of(const Schedule& schedule) {
  std::vector<std::vector<size_t>> readers(schedule.steps.size());
  std::vector<int64_t> writer(schedule.buffers.size(), none);
  for (int64_t s = 0; s < std::ssize(schedule.steps); ++s) {
    const Step& step = schedule.steps[s];
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const int64_t source = step.reads(i) ? writer[schedule.slots[step.inputs[i]].buffer] : none;
      if (source != none) readers[source].push_back(s);
    }
    if (step.when == Step::When::never) continue;
    for (const SlotId output : step.outputs) writer[schedule.slots[output].buffer] = s;
  }
  return readers;
}

std::vector<Urgency> urgencies_of(const Schedule& schedule, const std::vector<std::vector<size_t>>& readers) {
  std::vector<Urgency> urgencies(schedule.steps.size());
  for (int64_t s = std::ssize(schedule.steps) - 1; s >= 0; --s) {
    const Step& step = schedule.steps[s];
    const auto is_for_device = [&](size_t reader) {
      return urgencies[reader] == Urgency::upload || urgencies[reader] == Urgency::feeds_device;
    };
    urgencies[s] = step.when != Step::When::each_run                ? Urgency::free
                   : is_upload(step)                                ? Urgency::upload
                   : is_download(step)                              ? Urgency::download
                   : step.traits().on_device                        ? Urgency::device
                   : std::ranges::any_of(readers[s], is_for_device) ? Urgency::feeds_device
                                                                    : Urgency::host;
    if (urgencies[s] != Urgency::download) continue;
    for (const size_t reader : readers[s]) {
      if (urgencies[reader] != Urgency::free) urgencies[reader] = Urgency::waits_for_device;
    }
  }
  return urgencies;
}

}  // namespace

void overlap_host_and_devices(Schedule& schedule) {
  if (schedule.devices().empty()) return;
  const std::vector<std::vector<size_t>> readers = readers_of(schedule);
  const std::vector<Urgency> urgencies = urgencies_of(schedule, readers);
  std::vector<int64_t> missing_inputs(readers.size());
  for (const std::vector<size_t>& list : readers) {
    for (const size_t reader : list) ++missing_inputs[reader];
  }

  using Candidate = std::pair<Urgency, size_t>;
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> ready;
  for (size_t s = 0; s < readers.size(); ++s) {
    if (missing_inputs[s] == 0) ready.emplace(urgencies[s], s);
  }
  std::vector<Step> steps = schedule.take_steps();
  while (!ready.empty()) {
    const size_t next = ready.top().second;
    ready.pop();
    schedule.steps.push_back(std::move(steps[next]));
    for (const size_t reader : readers[next]) {
      if (--missing_inputs[reader] == 0) ready.emplace(urgencies[reader], reader);
    }
  }
}

}  // namespace weft::detail
