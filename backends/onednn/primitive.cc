#include "weft/backends/onednn/primitive.h"

#include <algorithm>

#include <omp.h>

#include "weft/backends/machine/code.h"
#include "weft/core/tensor/storage.h"

namespace weft::detail::onednn {
namespace {

dnnl::memory::data_type data_type(DType dtype) {
  return dtype == f32 ? dnnl::memory::data_type::f32 : dnnl::memory::data_type::bf16;
}

bool has_bfloat16() {
  try {
    const Descriptor matrix = strided(bf16, {2, 2}, {2, 1});
    return static_cast<bool>(describe<dnnl::matmul>()(matrix, matrix, matrix));
  } catch (const dnnl::error&) {
    return false;
  }
}

/// oneDNN takes as many threads as OpenMP offers the calling thread, and counts on getting them all.
class ThreadLimit {
 public:
  explicit ThreadLimit(int threads) {
    omp_set_num_threads(std::min(threads, omp_get_thread_limit()));
    omp_set_dynamic(0);
  }
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;
  ~ThreadLimit() {
    omp_set_num_threads(saved_threads_);
    omp_set_dynamic(saved_dynamic_);
  }

 private:
  int saved_threads_ = omp_get_max_threads(), saved_dynamic_ = omp_get_dynamic();
};

template <class Action>
auto call_onednn(int threads, const Action& action) {
  const ThreadLimit limit(threads);
  try {
    return action();
  } catch (const dnnl::error& error) {
    fail("oneDNN: {}", error.what());
  }
}

/// A primitive that was made for several threads waits at its barriers for all of them. Inside the host's parallel
/// region they never come, so there the kernel is prepared again for one thread.
class Guarded {
 public:
  Guarded(Launch (*prepare)(KernelSetup&), KernelSetup& setup)
      : prepare_(prepare),
        op_(setup.op),
        inputs_(setup.inputs),
        outputs_(setup.outputs),
        threads_(setup.threads),
        in_team_(call_onednn(threads_, [&] { return prepare(setup); })) {}

  void operator()(const KernelCall& call) {
    const bool can_fork = omp_in_parallel() == 0 && omp_get_max_active_levels() > 0;
    if (threads_ == 1 || can_fork) return call_onednn(threads_, [&] { in_team_(call); });
    call_onednn(1, [&] { run_alone(call); });
  }

 private:
  void run_alone(const KernelCall& call) {
    if (!alone_) {
      KernelSetup setup{op_, inputs_, outputs_};
      Launch launch = prepare_(setup);
      scratch_ = allocate_host(setup.scratch_bytes);
      alone_ = std::move(launch);
      addresses_.resize(inputs_.size());
    }
    for (size_t k = 0; k < inputs_.size(); ++k) addresses_[k] = const_cast<std::byte*>(call.input(k));
    void* output = call.output();
    alone_({addresses_.data(), &output, scratch_.get()});
  }

  Launch (*prepare_)(KernelSetup&);
  Op op_;
  std::vector<Array> inputs_, outputs_;
  int threads_;
  Launch in_team_, alone_;
  std::shared_ptr<std::byte> scratch_;
  std::vector<void*> addresses_;
};

}  // namespace

const std::vector<DType>& supported_dtypes() {
  static const std::vector<DType> dtypes = has_bfloat16() ? std::vector{f32, bf16} : std::vector{f32};
  return dtypes;
}

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

Descriptor strided(DType dtype, const Sizes& sizes, const Sizes& strides) { return {sizes, data_type(dtype), strides}; }

Descriptor unconstrained(DType dtype, const Sizes& sizes) {
  return {sizes, data_type(dtype), dnnl::memory::format_tag::any};
}

dnnl::primitive_attr with_own_scratchpad() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

std::string unless_filled(const Op& /*op*/, const InputTypes& inputs) {
  const auto is_empty = [](const TensorType* input) { return input != nullptr && input->count() == Dim(0); };
  return std::ranges::any_of(inputs, is_empty) ? "an operand is empty" : "";
}

Sequence::Place Sequence::temporary(const Descriptor& descriptor) {
  const int64_t offset = setup_->scratch_bytes;
  setup_->scratch_bytes += round_up(static_cast<int64_t>(descriptor.get_size()), storage_alignment);
  return {Place::Kind::scratch, offset, descriptor};
}

void Sequence::add(const dnnl::primitive_desc_base& descriptor, std::vector<std::pair<int, Place>> arguments) {
  if (descriptor.scratchpad_desc().get_size() > 0) {
    arguments.emplace_back(DNNL_ARG_SCRATCHPAD, temporary(descriptor.scratchpad_desc()));
  }
  Step step{dnnl::primitive(descriptor.get()), std::move(arguments), {}};
  for (const auto& [role, place] : step.places) {
    step.arguments.emplace(role, dnnl::memory(place.descriptor, engine(), DNNL_MEMORY_NONE));
  }
  steps_.push_back(std::move(step));
}

void Sequence::add_reorder(const Place& from, const Place& to) {
  add(dnnl::reorder::primitive_desc(engine(), from.descriptor, engine(), to.descriptor, with_own_scratchpad()),
      {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
}

Sequence::Place Sequence::in_layout(const Place& from, const Descriptor& layout) {
  if (from.descriptor == layout) return from;
  const Place copy = temporary(layout);
  add_reorder(from, copy);
  return copy;
}

void Sequence::operator()(const KernelCall& call) {
  for (const Step& step : steps_) {
    for (const auto& [role, place] : step.places) {
      // oneDNN's handles are not const. No input has padding, which is all that it would write.
      std::byte* address = place.kind == Place::Kind::input    ? const_cast<std::byte*>(call.input(place.position))
                           : place.kind == Place::Kind::output ? call.output()
                                                               : call.scratch() + place.position;
      step.arguments.at(role).set_data_handle(address);
    }
    step.primitive.execute(stream_, step.arguments);
    stream_.wait();
  }
}

std::function<Launch(KernelSetup&)> guarded(Launch (*prepare)(KernelSetup&)) {
  return [prepare](KernelSetup& setup) -> Launch { return Guarded(prepare, setup); };
}

bool repays(const Op& /*op*/, const InputTypes& inputs) {
  return inputs[0]->dtype == bf16 && machine::Code::is_allowed();
}

}  // namespace weft::detail::onednn
