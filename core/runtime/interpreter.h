#pragma once

#include <vector>

#include "weft/core/kernel/device.h"
#include "weft/core/plan/schedule.h"
#include "weft/core/runtime/profile.h"

namespace weft::detail {

/// A step whose kernel is prepared and whose arguments are bound.
struct Instruction {
  const Launch* launch;
  KernelCall call;
  const Step* step;
  Queue* queue;  ///< Null on the host.
};

/// Runs instructions in order. Those of a device are only queued: it waits where the host reads what a device made,
/// before a parameter is written while another place may yet fail, and at the end.
class Interpreter {
 public:
  Interpreter() = default;
  Interpreter(const Schedule& schedule, const std::vector<Instruction>& instructions);

  /// No device has work left when it returns or throws. With a `profile` to add to, it times each instruction alone.
  void run(Profile* profile = nullptr) const;
  /// Launches the instructions, which all run in one place, and waits for none.
  void enqueue() const;

 private:
  /// Neighbouring instructions of one place, with no wait between them.
  struct Stage {
    std::vector<Queue*> waits;
    Queue* queue;
    bool replays;  ///< It has only a device's kernels, whose memory is the same in each run.
    std::vector<Instruction> instructions{};
  };

  void run_stages() const;
  void run_timed(Profile& profile) const;

  std::vector<Stage> stages_;
  std::vector<Queue*> queues_;
};

/// Runs an instruction, waits for it, and adds its time to `profile`.
void run_timed(const Step& step, const Launch& launch, KernelCall call, Queue* queue, Profile& profile);

/// Gives an Error from `action` the op and the line that the step stands for.
template <class Action>
auto blaming(const Step& step, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    if (!step.parts.empty() || !step.members.empty() || step.subgraphs) throw;
    fail_at(step.origin, error);
  }
}

}  // namespace weft::detail
