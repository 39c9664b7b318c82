#include "weft/core/runtime/interpreter.h"

#include <algorithm>
#include <chrono>
#include <set>

#include "weft/core/plan/transfers.h"

namespace weft::detail {
namespace {

/// Follows a list of instructions, to tell which queues each must wait for.
class Waits {
 public:
  explicit Waits(const Schedule& schedule) : schedule_(schedule) {}

  std::vector<Queue*> before(const Instruction& instruction) {
    const Step& step = *instruction.step;
    const bool writes_parameter = schedule_.writes_parameter(step);
    std::vector<Queue*> waits;
    for (const auto& [queue, arriving] : unchecked_) {
      if (queue != instruction.queue && (writes_parameter || reads_any(step, arriving))) waits.push_back(queue);
    }
    for (Queue* queue : waits) unchecked_.erase(queue);
    if (instruction.queue != nullptr && !writes_parameter) {
      std::set<BufferId>& arriving = unchecked_[instruction.queue];
      if (is_download(step)) arriving.insert(schedule_.slots[step.outputs[0]].buffer);
    }
    return waits;
  }

 private:
  bool reads_any(const Step& step, const std::set<BufferId>& buffers) const {
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.reads(i) && buffers.contains(schedule_.slots[step.inputs[i]].buffer)) return true;
    }
    return false;
  }

  const Schedule& schedule_;
  // The queues that may yet report an error, and the host's buffers that each is filling.
  std::map<Queue*, std::set<BufferId>> unchecked_;
};

void launch(const Instruction& instruction) {
  blaming(*instruction.step, [&] { (*instruction.launch)(instruction.call); });
}

std::string line_label(const Origin& origin) {
  if (origin.where.file == nullptr) return "";
  const std::string_view path = origin.where.file;
  return message("{}:{}", path.substr(path.rfind('/') + 1), origin.where.line);
}

std::string distinct(std::span<const Origin> origins, std::string (*label_of)(const Origin&)) {
  std::vector<std::string> labels;
  constexpr size_t most_labels = 12;
  for (const Origin& origin : origins) {
    if (labels.size() == most_labels) return join(labels) + ", ...";
    std::string label = label_of(origin);
    if (!label.empty() && std::ranges::count(labels, label) == 0) labels.push_back(std::move(label));
  }
  return join(labels);
}

double microseconds_now() {
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

void run_timed(const Step& step, const Launch& launch, KernelCall call, Queue* queue, Profile& profile) {
  call.profile = &profile;
  const size_t earlier = profile.events.size();
  const double start = microseconds_now();
  blaming(step, [&] { launch(call); });
  if (queue != nullptr) queue->wait();
  const double duration = microseconds_now() - start;
  if (profile.events.size() > earlier) return;
  const Origin& origin = step.origin;
  const std::span<const Origin> origins = step.members.empty() ? std::span(&origin, 1) : step.members;
  profile.events.push_back({step.entry->key, distinct(origins, op_label), origin.scope ? *origin.scope : "", start,
                            duration, distinct(origins, line_label)});
}

Interpreter::Interpreter(const Schedule& schedule, const std::vector<Instruction>& instructions) {
  Waits all_waits(schedule);
  for (const Instruction& instruction : instructions) {
    Queue* queue = instruction.queue;
    if (queue != nullptr && std::ranges::count(queues_, queue) == 0) queues_.push_back(queue);
    std::vector<Queue*> waits = all_waits.before(instruction);
    const Step& step = *instruction.step;
    const bool replays =
        queue != nullptr && !is_upload(step) && !is_download(step) && !(step.subgraphs && step.subgraphs->decides);
    if (stages_.empty() || !waits.empty() || stages_.back().queue != queue || stages_.back().replays != replays) {
      stages_.push_back({std::move(waits), queue, replays});
    }
    stages_.back().instructions.push_back(instruction);
  }
}

void Interpreter::run(Profile* profile) const {
  try {
    profile != nullptr ? run_timed(*profile) : queues_.empty() ? enqueue() : run_stages();
    for (Queue* queue : queues_) queue->wait();
  } catch (...) {
    // Transfers may still be using the caller's tensors.
    for (Queue* queue : queues_) {
      try {
        queue->wait();
      } catch (const Error&) {
        continue;  // The first error is the one to report.
      }
    }
    throw;
  }
}

void Interpreter::enqueue() const {
  for (const Stage& stage : stages_) {
    for (const Instruction& instruction : stage.instructions) launch(instruction);
  }
}

void Interpreter::run_stages() const {
  for (const Stage& stage : stages_) {
    for (Queue* queue : stage.waits) queue->wait();
    const auto launch_all = [&stage] { std::ranges::for_each(stage.instructions, launch); };
    // A step tells its stage from those of the queue's other interpreters too.
    const auto key = reinterpret_cast<intptr_t>(stage.instructions[0].step);
    stage.replays ? stage.queue->replay(key, launch_all) : launch_all();
    if (stage.queue != nullptr) stage.queue->flush();
  }
}

void Interpreter::run_timed(Profile& profile) const {
  for (const Stage& stage : stages_) {
    for (const Instruction& instruction : stage.instructions) {
      detail::run_timed(*instruction.step, *instruction.launch, instruction.call, stage.queue, profile);
    }
  }
}

}  // namespace weft::detail
