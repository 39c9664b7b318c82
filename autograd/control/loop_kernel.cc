// How a loop runs: it points the plan of its body at each step's slices and carried values. It copies nothing itself,
// so it serves any device.
#include "weft/autograd/control/loop.h"
#include "weft/core/tensor/storage.h"

namespace weft::detail {
namespace {

int64_t bytes_of(const Array& array) { return array.count() * size_of(array.dtype); }

class LoopLaunch {
 public:
  /// `results` has the position among the loop's outputs of each of the body's.
  LoopLaunch(KernelSetup& setup, BodyPlans& plans, const std::vector<int64_t>& results, Location where)
      : loop_(setup.op.get<Loop>()),
        length_(loop_.length.value()),
        plans_(plans),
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
      plans_.run(0, inputs_, outputs_, profile);
    } catch (const Error& error) {
      if (loop_.counter < 0 || on_device_) throw;
      fail("{}\n  in step {} of the loop{}", error.what(), plans_.fetch<int64_t>(inputs_[loop_.counter]),
           at_line(where_));
    }
  }

  const Loop& loop_;
  int64_t length_;
  BodyPlans& plans_;
  Location where_;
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
  return {step};
}

Launch Loop::prepare(KernelSetup& setup, BodyPlans& plans, const Origin& origin) const {
  std::vector<bool> outputs;
  for (const Array& output : setup.outputs) outputs.push_back(output.present);
  return LoopLaunch(setup, plans, computed_outputs(*this, outputs), origin.where);
}

}  // namespace weft::detail
