#include "weft/core/runtime/program.h"

#include <algorithm>
#include <atomic>
#include <list>

#include "weft/core/log.h"
#include "weft/core/runtime/plan.h"

namespace weft {

using detail::LogLevel;
using detail::Plan;

namespace {

constexpr size_t max_cached_plans = 16;

bool overlap(const Tensor& a, const Tensor& b) {
  const std::span<const std::byte> x = a.bytes(), y = b.bytes();
  return !x.empty() && !y.empty() && std::less()(x.data(), y.data() + y.size()) &&
         std::less()(y.data(), x.data() + x.size());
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
    const auto overlaps = [&](const Tensor& other) { return overlap(outputs[k], other); };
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
  std::list<Plan> plans{};  // The most recently used is first.
  std::vector<std::string> logged_fallbacks{};
  std::atomic_flag is_in_use{};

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
    Plan& plan = plans.emplace_front(computation, types, detail::KernelTable::of(kernels), options);
    if (plans.size() > max_cached_plans) plans.pop_back();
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
  if (std::ranges::all_of(types, is_constant, &TensorType::shape)) state_->add_plan(types);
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
  plan.run(inputs, outputs);
  return outputs;
}

void Program::run(std::span<const Tensor> inputs, std::span<Tensor> outputs) {
  const Turn turn(*this);
  Plan& plan = turn.plan_for(inputs);
  check_outputs(plan, inputs, outputs);
  plan.run(inputs, outputs);
}

PlanSummary Program::plan(const std::vector<Tensor>& inputs) { return Turn(*this).plan_for(inputs).summary(); }

Profile Program::profile(const std::vector<Tensor>& inputs, int64_t runs) {
  require(runs > 0, "Program::profile: it needs at least one run, not {}", runs);
  const Turn turn(*this);
  Plan& plan = turn.plan_for(inputs);
  std::vector<Tensor> outputs = new_outputs(plan);
  Profile profile{{}, runs};
  for (int64_t run = 0; run < runs; ++run) plan.run(inputs, outputs, &profile);
  return profile;
}

}  // namespace weft
