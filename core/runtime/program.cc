#include "weft/core/runtime/program.h"

#include <algorithm>
#include <atomic>
#include <list>

#include "weft/core/log.h"
#include "weft/core/runtime/plan.h"

namespace weft {

using detail::Elements;
using detail::LogLevel;
using detail::Plan;

namespace {

// The plans that wait for their sizes to come again may take this much, or this share of the memory that a run needs.
constexpr int64_t least_cache_bytes = 1 << 20, cache_share = 12;

bool overlap(std::span<const std::byte> x, std::span<const std::byte> y) {
  return !x.empty() && !y.empty() && std::less()(x.data(), y.data() + y.size()) &&
         std::less()(y.data(), x.data() + x.size());
}

/// What `Program::call` expects of an argument.
struct Expected {
  DType dtype;
  int64_t count;
  size_t bytes;
};

template <class Byte>
void check_elements(const char* side, std::initializer_list<Elements<Byte>> given, std::span<const Expected> expected) {
  if (given.size() != expected.size())
    fail("Program::call: it has {} {}s, not {}", expected.size(), side, given.size());
  for (size_t k = 0; k < expected.size(); ++k) {
    const auto& [data, dtype, count] = given.begin()[k];
    if (dtype == expected[k].dtype && (count < 0 || count == expected[k].count) &&
        (data != nullptr || expected[k].count == 0))
      continue;
    fail("Program::call: {} {} has {} of {}, but was given {}", side, k, expected[k].count, expected[k].dtype,
         data == nullptr ? "null"
         : count < 0     ? to_string(dtype)
                         : detail::message("{} of {}", count, dtype));
  }
}

void check_outputs(const Plan& plan, std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  require(outputs.size() == plan.output_count(), "Program::run: it has {} outputs, not {}", plan.output_count(),
          outputs.size());
  for (size_t k = 0; k < outputs.size(); ++k) {
    const Array& expected = plan.output(k);
    if (outputs[k].dtype() != expected.dtype || outputs[k].sizes() != expected.sizes) {
      fail("Program::run: output {} is {}, but was given {}", k, TensorType{expected.dtype, shape_of(expected.sizes)},
           outputs[k].type());
    }
    const auto overlaps = [&](const Tensor& other) { return overlap(outputs[k].bytes(), other.bytes()); };
    require(std::ranges::none_of(inputs, overlaps) && std::ranges::none_of(outputs.first(k), overlaps),
            "Program::run: output {} shares memory with an input or another output", k);
  }
}

std::vector<Tensor> new_outputs(const Plan& plan) {
  std::vector<Tensor> outputs;
  outputs.reserve(plan.output_count());
  for (size_t k = 0; k < plan.output_count(); ++k) {
    outputs.push_back(Tensor::uninitialized(plan.output(k).dtype, plan.output(k).sizes));
  }
  return outputs;
}

}  // namespace

struct Program::State {
  detail::Computation computation;
  KernelRegistry kernels;
  detail::PlanOptions options;
  detail::SharedMemory memory{};
  std::list<Plan> plans{};  // The most recently used is first.
  /// Plans that do not speculate, for the runs on which the others fail.
  std::list<Plan> careful_plans{};
  std::vector<Expected> expected{};  // The inputs and then the outputs, if no size is named.
  std::vector<std::string> logged_fallbacks{};
  std::atomic_flag is_in_use{};

  template <class Input, class Output>
  void run_on(Plan& plan, const Input& input, const Output& output, Profile* profile = nullptr) {
    try {
      plan.run(input, output, profile);
    } catch (const detail::Misspeculation&) {
      careful_twin(plan).run(input, output, profile);
    }
  }

  void run(Plan& plan, std::span<const Tensor> inputs, std::span<Tensor> outputs, Profile* profile = nullptr) {
    run_on(
        plan, [&](size_t i) { return inputs[i].bytes().data(); }, [&](size_t k) { return outputs[k].bytes().data(); },
        profile);
  }

  Plan& careful_twin(const Plan& plan) {
    const auto is_twin = [&](const Plan& other) {
      return std::ranges::equal(plan.inputs(), other.inputs(), {}, &Array::sizes, &Array::sizes);
    };
    if (const auto found = std::ranges::find_if(careful_plans, is_twin); found != careful_plans.end()) return *found;
    std::vector<TensorType> types;
    for (const Array& input : plan.inputs()) types.push_back({input.dtype, shape_of(input.sizes)});
    return add_to(careful_plans, types, careful());
  }

  detail::PlanOptions careful() const {
    detail::PlanOptions changed = options;
    changed.speculates = false;
    return changed;
  }

  Plan& add_to(std::list<Plan>& cache, const std::vector<TensorType>& types, const detail::PlanOptions& how) {
    const int64_t before = memory.bytes();
    Plan& plan = cache.emplace_front(computation, types, detail::KernelTable::of(kernels), how, Plan::Context{memory});
    // The others go if they hold memory that has been replaced.
    int64_t room = memory.bytes() != before
                       ? 0
                       : std::max(least_cache_bytes, (memory.bytes() + plan.parameter_bytes()) / cache_share);
    auto kept = std::next(cache.begin());
    // Two sizes that take turns are common, so one more plan stays whatever its own memory.
    if (room > 0 && kept != cache.end()) ++kept;
    while (kept != cache.end() && (room -= kept->own_bytes()) > 0) ++kept;
    cache.erase(kept, cache.end());
    return plan;
  }

  Plan& plan_for(std::span<const Tensor> inputs) {
    const auto cached = std::ranges::find_if(plans, [&](const Plan& plan) { return plan.accepts(inputs); });
    if (cached != plans.end()) {
      plans.splice(plans.begin(), plans, cached);
      return plans.front();
    }
    std::vector<TensorType> types;
    for (const Tensor& input : inputs) types.push_back(input.type());
    return add_plan(types);
  }

  Plan& add_plan(const std::vector<TensorType>& types) {
    Plan* made = nullptr;
    try {
      made = &add_to(plans, types, options);
    } catch (const detail::Misspeculation&) {
      made = &add_to(plans, types, careful());  // A constant that it folds has failed a guard.
    }
    Plan& plan = *made;
    if (plans.size() == 1) careful_plans.clear();
    for (const std::string& op : plan.fallbacks()) {
      if (std::ranges::count(logged_fallbacks, op) > 0) continue;
      logged_fallbacks.push_back(op);
      log(LogLevel::info, detail::message("{} falls back: its backend has no kernel for it", op));
    }
    if (logs(LogLevel::debug)) log(LogLevel::debug, detail::message("plan for {}:\n{}", types, plan.summary()));
    return plan;
  }
};

Program::Program(const Values& inputs, const Values& outputs, const Updates& updates, const KernelRegistry& kernels,
                 const detail::PlanOptions& options)
    : state_(new State{detail::Computation::of(inputs, outputs, updates), kernels, options}) {
  if (const auto& open_device = detail::KernelTable::of(kernels).backend(options.backend).device) open_device();
  // With no size left to wait for, planning now reports its errors where the user compiles.
  std::vector<TensorType> types;
  for (const Value& input : inputs) types.push_back(input.type());
  if (!std::ranges::all_of(types, is_constant, &TensorType::shape)) return;
  const Plan& plan = state_->add_plan(types);
  const auto expect = [&](const Array& array) {
    state_->expected.push_back({array.dtype, array.count(), static_cast<size_t>(array.count() * size_of(array.dtype))});
  };
  std::ranges::for_each(plan.inputs(), expect);
  for (size_t k = 0; k < plan.output_count(); ++k) expect(plan.output(k));
}

Program::Program(const Program& other) {
  require(other.state_ != nullptr, "Program: it has been moved from");
  const State& model = *other.state_;
  state_.reset(new State{.computation = model.computation,
                         .kernels = model.kernels,
                         .options = model.options,
                         .expected = model.expected});
  if (!model.plans.empty()) state_->plans.emplace_back(model.plans.front(), Plan::Context{state_->memory});
}

Program::Program(Program&&) noexcept = default;
Program& Program::operator=(Program&&) noexcept = default;
Program::~Program() = default;

/// One thread's turn with the state.
class Program::Turn {
 public:
  explicit Turn(const Program& program) : state_(program.state_.get()) {
    require(state_ != nullptr, "Program: it has been moved from");
    require(!state_->is_in_use.test_and_set(std::memory_order_acquire),
            "Program: another thread is running it; compile one for each thread");
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { state_->is_in_use.clear(std::memory_order_release); }

  Plan& plan_for(std::span<const Tensor> inputs) const { return state_->plan_for(inputs); }

 private:
  State* state_;
};

std::vector<Tensor> Program::operator()(const std::vector<Tensor>& inputs) {
  const Turn turn(*this);
  Plan& plan = turn.plan_for(inputs);
  std::vector<Tensor> outputs = new_outputs(plan);
  state_->run(plan, inputs, std::span(outputs));
  return outputs;
}

void Program::run(std::span<const Tensor> inputs, std::span<Tensor> outputs) {
  const Turn turn(*this);
  Plan& plan = turn.plan_for(inputs);
  check_outputs(plan, inputs, outputs);
  state_->run(plan, inputs, outputs);
}

void Program::call(std::initializer_list<Elements<const std::byte>> inputs,
                   std::initializer_list<Elements<std::byte>> outputs) {
  const Turn turn(*this);
  const std::span<const Expected> expected = state_->expected;
  const size_t input_count = state_->computation.inputs.size();
  if (expected.size() < input_count || state_->plans.empty()) fail("Program::call: an input has a named size; use run");
  check_elements("input", inputs, expected.first(input_count));
  check_elements("output", outputs, expected.subspan(input_count));
  const auto input = [&](size_t i) { return inputs.begin()[i].data; };
  const auto output = [&](size_t k) { return outputs.begin()[k].data; };
  for (size_t k = 0; k < outputs.size(); ++k) {
    for (size_t other = 0; other < input_count + k; ++other) {
      if (overlap({output(k), expected[input_count + k].bytes},
                  {other < input_count ? input(other) : output(other - input_count), expected[other].bytes})) {
        fail("Program::call: output {} shares memory with an input or another output", k);
      }
    }
  }
  state_->run_on(state_->plans.front(), input, output);
}

PlanSummary Program::plan(const std::vector<Tensor>& inputs) { return Turn(*this).plan_for(inputs).summary(); }

Profile Program::profile(const std::vector<Tensor>& inputs, int64_t runs) {
  require(runs > 0, "Program::profile: it needs at least one run, not {}", runs);
  const Turn turn(*this);
  Plan& plan = turn.plan_for(inputs);
  std::vector<Tensor> outputs = new_outputs(plan);
  Profile profile{{}, runs};
  for (int64_t run = 0; run < runs; ++run) state_->run(plan, inputs, std::span(outputs), &profile);
  return profile;
}

}  // namespace weft
