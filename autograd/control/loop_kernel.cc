// How a loop runs: it points the plan of its body at each step's slices and carried values. It copies nothing itself,
// so it serves any device.
#include <algorithm>

#include "weft/autograd/control/loop.h"
#include "weft/core/tensor/storage.h"

namespace weft::detail {
namespace {

int64_t bytes_of(const Array& array) { return array.count() * size_of(array.dtype); }

class LoopLaunch {
 public:
  /// `results` has the position among the loop's outputs of each of the body's.
  LoopLaunch(KernelSetup& setup, BodyPlans& plans, const std::vector<int64_t>& results, const Origin& origin)
      : loop_(setup.op.get<Loop>()),
        length_(loop_.length.value()),
        plans_(plans),
        origin_(origin),
        on_device_(setup.device != nullptr),
        inputs_(setup.inputs.size()),
        outputs_(results.size()) {
    const int64_t places = std::max<int64_t>(length_, 1);
    for (int64_t i = 0; i < std::ssize(inputs_); ++i) {
      slice_bytes_.push_back(loop_.is_sliced(i) && setup.inputs[i].present ? bytes_of(setup.inputs[i]) / places : 0);
    }
    for (const int64_t k : results) {
      const bool is_carried = k < loop_.carried;
      const int64_t bytes =
          is_carried ? round_up(bytes_of(setup.inputs[k]), storage_alignment) : bytes_of(setup.outputs[k]) / places;
      results_.push_back({k, setup.outputs[k].present, bytes, setup.scratch_bytes});
      if (is_carried) setup.scratch_bytes += 2 * bytes;
    }
  }

  void operator()(const KernelCall& call) {
    for (int64_t k = 0; k < loop_.carried; ++k) inputs_[k] = call.input(k);
    const int64_t steps =
        loop_.steps >= 0 ? std::min(plans_.fetch<int64_t>(call.input(loop_.steps)), length_) : length_;
    for (int64_t done = 0; goes_on(done, steps); ++done) {
      const int64_t place = loop_.reverse ? steps - 1 - done : done;
      for (size_t i = loop_.carried; i < inputs_.size(); ++i) inputs_[i] = call.input(i) + place * slice_bytes_[i];
      for (size_t r = 0; r < results_.size(); ++r) outputs_[r] = target(results_[r], call, done, place);
      run_step(call.profile);
      for (size_t r = 0; r < results_.size() && results_[r].output < loop_.carried; ++r) {
        inputs_[results_[r].output] = outputs_[r];
      }
    }
    if (loop_.decides()) finish(call);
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
    if (result.is_read && done == length_ - 1 && !loop_.decides()) return call.output(result.output);
    return call.scratch() + result.scratch + done % 2 * result.bytes;
  }

  bool goes_on(int64_t done, int64_t steps) const {
    if (loop_.condition >= 0 && !plans_.fetch<bool>(inputs_[loop_.condition])) return false;
    if (done >= steps && !loop_.problem.empty())
      fail_at(origin_, NumericalError(message("{} after {} steps", loop_.problem, done)));
    return done < steps;
  }

  /// Copies the carried values to the outputs, as no step knew that it was the last.
  void finish(const KernelCall& call) {
    size_t count = 0;
    for (const Result& result : results_) {
      if (result.is_read && result.output < loop_.carried) outputs_[count++] = call.output(result.output);
    }
    plans_.run(1, inputs_, outputs_, call.profile);
  }

  void run_step(Profile* profile) {
    try {
      plans_.run(0, inputs_, outputs_, profile);
    } catch (const Error& error) {
      if (loop_.counter < 0 || on_device_) throw;
      rethrow_as(error, message("{}\n  in step {} of the loop{}", error.what(),
                                plans_.fetch<int64_t>(inputs_[loop_.counter]), at_line(origin_.where)));
    }
  }

  const Loop& loop_;
  int64_t length_;
  BodyPlans& plans_;
  const Origin& origin_;
  bool on_device_;
  std::vector<int64_t> slice_bytes_;
  std::vector<Result> results_;
  std::vector<const std::byte*> inputs_;
  std::vector<std::byte*> outputs_;
};

/// The positions of the outputs that each step must compute.
std::vector<int64_t> computed_outputs(const Loop& loop, const std::vector<bool>& outputs) {
  const std::vector<bool> inputs = loop.inputs_read(outputs);
  std::vector<int64_t> positions;
  for (int64_t k = 0; k < std::ssize(outputs); ++k) {
    if (k < loop.carried ? inputs[k] : outputs[k]) positions.push_back(k);
  }
  return positions;
}

}  // namespace

std::vector<Function> Loop::bodies(const std::vector<bool>& outputs) const {
  Function step{body->graph, body->inputs, {}};
  const std::vector<ValueId> all = results();
  for (const int64_t k : computed_outputs(*this, outputs)) step.outputs.push_back(all[k]);
  if (!decides()) return {step};
  Function finish{body->graph, body->inputs, {}};
  for (int64_t k = 0; k < carried; ++k) {
    if (outputs[k]) finish.outputs.push_back(body->inputs[k]);
  }
  return {step, finish};
}

std::optional<LoopForm> Loop::loop_form(const std::vector<bool>& outputs) const {
  return LoopForm{length.value(), carried, sliced,           reverse,
                  condition,      steps,   !problem.empty(), computed_outputs(*this, outputs)};
}

Launch Loop::prepare(KernelSetup& setup, BodyPlans& plans, const Origin& origin) const {
  std::vector<bool> outputs;
  outputs.reserve(setup.outputs.size());
  for (const Array& output : setup.outputs) outputs.push_back(output.present);
  return LoopLaunch(setup, plans, computed_outputs(*this, outputs), origin);
}

}  // namespace weft::detail
