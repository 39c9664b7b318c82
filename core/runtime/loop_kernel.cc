#include "weft/core/runtime/loop_kernel.h"

#include <algorithm>

#include "weft/core/graph/loop.h"
#include "weft/core/plan/specialize.h"
#include "weft/core/runtime/plan.h"
#include "weft/core/tensor/storage.h"

namespace weft::detail {
namespace {

int64_t bytes_of(const Array& array) { return array.count() * size_of(array.dtype); }

/// Points the plan at each step's slices and carried values. It copies nothing itself, so it serves any device.
class LoopLaunch {
 public:
  /// `results` has the position among the loop's outputs of each of the plan's.
  LoopLaunch(KernelSetup& setup, std::shared_ptr<Plan> plan, const std::vector<int64_t>& results, Location where)
      : loop_(setup.op.get<Loop>()),
        length_(loop_.length.value()),
        plan_(std::move(plan)),
        where_(where),
        on_device_(setup.device != nullptr),
        inputs_(setup.inputs.size()),
        outputs_(results.size()) {
    for (int64_t i = 0; i < std::ssize(inputs_); ++i) {
      slice_bytes_.push_back(loop_.is_sliced(i) && setup.inputs[i].present ? bytes_of(setup.inputs[i]) / length_ : 0);
    }
    for (const int64_t k : results) {
      const bool is_carried = k < loop_.carried;
      const int64_t bytes =
          is_carried ? round_up(bytes_of(setup.inputs[k]), storage_alignment) : bytes_of(setup.outputs[k]) / length_;
      results_.push_back({k, setup.outputs[k].present, bytes, setup.scratch_bytes});
      if (is_carried) setup.scratch_bytes += 2 * bytes;
    }
  }

  void operator()(const KernelCall& call) {
    for (int64_t k = 0; k < loop_.carried; ++k) inputs_[k] = call.input(k);
    for (int64_t done = 0; done < length_; ++done) {
      const int64_t place = loop_.reverse ? length_ - 1 - done : done;
      for (size_t i = loop_.carried; i < inputs_.size(); ++i) inputs_[i] = call.input(i) + place * slice_bytes_[i];
      for (size_t r = 0; r < results_.size(); ++r) outputs_[r] = target(results_[r], call, done, place);
      run_step(call.profile);
      for (size_t r = 0; r < results_.size() && results_[r].output < loop_.carried; ++r) {
        inputs_[results_[r].output] = outputs_[r];
      }
    }
  }

 private:
  struct Result {
    int64_t output;
    bool is_read;
    int64_t bytes;    ///< In one step.
    int64_t scratch;  ///< Where the two places lie that a carried value takes in turn.
  };

  std::byte* target(const Result& result, const KernelCall& call, int64_t done, int64_t place) const {
    if (result.output >= loop_.carried) return call.output(result.output) + place * result.bytes;
    if (result.is_read && done == length_ - 1) return call.output(result.output);
    return call.scratch() + result.scratch + done % 2 * result.bytes;
  }

  void run_step(Profile* profile) {
    try {
      plan_->run_step(inputs_, outputs_, profile);
    } catch (const Error& error) {
      if (loop_.counter < 0 || on_device_) throw;
      fail("{}\n  in step {} of the loop{}", error.what(), *reinterpret_cast<const int64_t*>(inputs_[loop_.counter]),
           at_line(where_));
    }
  }

  Loop loop_;
  int64_t length_;
  std::shared_ptr<Plan> plan_;
  Location where_;
  bool on_device_;
  std::vector<int64_t> slice_bytes_;
  std::vector<Result> results_;
  std::vector<const std::byte*> inputs_;
  std::vector<std::byte*> outputs_;
};

/// Returns the positions of the outputs that each step must compute.
std::vector<int64_t> drop_unread(Step& step, Schedule& schedule, const Loop& loop) {
  std::vector<bool> outputs;
  for (SlotId& output : step.outputs) {
    outputs.push_back(schedule.slots[output].array.present);
    if (!outputs.back()) output = schedule.add_slot({{schedule.slots[output].array.dtype, {0}}});
  }
  const std::vector<bool> inputs = loop.inputs_read(outputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) step.inputs[i] = none;
  }
  std::vector<int64_t> results;
  for (int64_t k = 0; k < std::ssize(outputs); ++k) {
    if (k < loop.carried ? inputs[k] : outputs[k]) results.push_back(k);
  }
  return results;
}

Schedule lowered_body(const Loop& loop, const std::vector<int64_t>& results, const KernelTable& table,
                      const PlanOptions& options) {
  Computation computation{loop.body->graph, loop.body->inputs, {}, {}, {}};
  const std::vector<ValueId> all = loop.results();
  for (const int64_t k : results) computation.outputs.push_back(all[k]);
  Schedule body = lower(specialize(computation, {}, table, options), table, options);

  const std::vector<Device*> devices = body.devices();
  const auto on_device = [](const Step& step) { return step.traits().on_device; };
  if (devices.size() == 1 && std::ranges::all_of(body.steps, on_device)) body.home = devices[0];
  for (Buffer& buffer : body.buffers) {
    if (buffer.kind == Buffer::Kind::input) buffer.device = body.home;
  }
  return body;
}

}  // namespace

void lower_loop(Step& step, Schedule& schedule, const PlanOptions& options) {
  const Loop& loop = step.op.get<Loop>();
  const std::vector<int64_t> results = drop_unread(step, schedule, loop);
  const Schedule body = lowered_body(loop, results, *schedule.table, options);
  for (const std::string& op : body.fallbacks) {
    if (std::ranges::count(schedule.fallbacks, op) == 0) schedule.fallbacks.push_back(op);
  }

  step.loop = std::make_shared<LoopKernel>();
  Kernel kernel{[=, self = step.loop.get(), where = step.origin.where](KernelSetup& setup) -> Launch {
    const auto plan = std::make_shared<Plan>(body, options, setup.device != nullptr ? setup.device->queue : nullptr);
    LoopLaunch launch(setup, plan, results, where);
    self->plan = plan;
    self->carried_bytes = setup.scratch_bytes;
    return launch;
  }};
  kernel.traits.on_device = body.home != nullptr;
  step.loop->entry = {{step.op.name(), body.home != nullptr ? body.home->backend() : schedule.host, Layout::row_major,
                       schedule.slots[step.outputs[0]].array.dtype},
                      std::make_shared<const Kernel>(std::move(kernel))};
  step.entry = &step.loop->entry;
}

}  // namespace weft::detail
