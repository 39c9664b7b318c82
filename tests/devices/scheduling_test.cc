// Plans and parameters that span the host and devices.

#include <algorithm>
#include <chrono>
#include <future>

#include "tested_device.h"
#include "weft/core/kernel/device.h"
#include "weft/core/kernel/kernel_table.h"

using namespace weft;
using namespace weft::testing;

namespace {

/// Counts the bytes that parameters move to and from a device. A plan's own transfers pass through its queue.
class CountingDevice final : public detail::Device {
 public:
  explicit CountingDevice(Device& device) : device_(device) {}

  const std::string& backend() const override { return device_.backend(); }
  std::unique_ptr<detail::Queue> new_queue(const detail::PlanOptions& options) override {
    return device_.new_queue(options);
  }
  std::shared_ptr<std::byte> allocate(int64_t bytes) override { return device_.allocate(bytes); }
  void write(std::byte* device, const std::byte* host, int64_t bytes) override {
    moved += bytes;
    device_.write(device, host, bytes);
  }
  void read(std::byte* host, const std::byte* device, int64_t bytes) override {
    moved += bytes;
    device_.read(host, device, bytes);
  }

  int64_t moved = 0;

 private:
  Device& device_;
};

/// The lines of a plan that run this kernel on this backend in every run.
int64_t count_runs(const PlanSummary& plan, const std::string& name, const std::string& backend) {
  const std::string key = "# (" + name + ", " + backend + ",";
  int64_t count = 0;
  for (size_t at = plan.text.find(key); at != std::string::npos; at = plan.text.find(key, at + 1)) {
    count += plan.text.substr(at, plan.text.find('\n', at) - at).find("folded") == std::string::npos;
  }
  return count;
}

/// Two layers, of which the first may be pinned.
struct Regression {
  explicit Regression(const std::string& first_backend = "") {
    std::optional<BackendScope> scope;
    if (!first_backend.empty()) scope.emplace(graph, first_backend);
    const Value hidden = tanh(first(x));
    scope.reset();
    loss = mse_loss(second(hidden), y);
  }

  Program trainer(CompileOptions options) const {
    options.updates = adam.minimize(loss);
    return compile({x, y}, {loss}, options);
  }

  Rng rng{0};
  nn::Linear first{4, 8, rng}, second{8, 2, rng};
  optim::Adam adam{parameters(first, second), {.lr = 0.05}};
  std::vector<Tensor> batch{rng.normal({16, 4}), rng.normal({16, 2})};
  Graph graph;
  Value x = graph.input("x", f32, {16, 4}), y = graph.input("y", f32, {16, 2}), loss;
};

}  // namespace

TEST_CASE("a pinned layer takes its gradient and its updates to the device") {
  if (!has_device()) return;
  const Regression split(tested_device()), plain;
  Program step = split.trainer({.backend = Backend::cpu}), reference = plain.trainer({.backend = Backend::cpu});
  const PlanSummary plan = step.plan(split.batch);
  INFO(plan.text);
  CHECK(count_runs(plan, "linear", tested_device()) == 1);
  CHECK(count_runs(plan, "matmul", tested_device()) == 1);
  CHECK(count_runs(plan, "download", tested_device()) == 1);
  CHECK(plan.fallbacks.empty());
  for (int k = 0; k < 5; ++k) check_close(step(split.batch)[0], reference(plain.batch)[0]);
  check_close(split.first.weight.value(), plain.first.weight.value());
}

TEST_CASE("a value crosses once, however many steps read it") {
  if (!has_device()) return;
  const Graph graph;
  const Value x = graph.input("x", f32, {3, 3});
  const Value total = [&] {
    const BackendScope scope(graph, tested_device());
    return sum(x, 0) + max(transpose(x), 0) + sum(matmul(x, x), 1);
  }();
  Program program = compile({x}, {sum(total), max(total), total}, {.backend = Backend::cpu});
  const Tensor ones = Tensor::full(f32, {3, 3}, 1);
  CHECK(count_kernels(program.plan({ones}), "upload") == 1);
  CHECK(count_kernels(program.plan({ones}), "download") == 1);
  CHECK(program(ones)[0].item<float>() == 39);
}

TEST_CASE("a training step moves only the batch and the loss") {
  if (!has_device()) return;
  KernelRegistry kernels = default_kernels();
  detail::BackendDef backend = detail::KernelTable::of(kernels).backend(tested_device());
  CountingDevice device(backend.device());
  backend.device = [&]() -> detail::Device& { return device; };
  detail::KernelTable::to_edit(kernels).add_backend(backend);

  const Regression model;
  Program step = model.trainer({.backend = tested_device(), .strict = true, .kernels = kernels});
  CHECK(count_runs(step.plan(model.batch), "upload", tested_device()) == 2);
  CHECK(count_runs(step.plan(model.batch), "download", tested_device()) == 1);
  step(model.batch);
  CHECK(std::exchange(device.moved, 0) > 0);
  for (int k = 0; k < 3; ++k) step(model.batch);
  CHECK(device.moved == 0);
  model.adam.set_lr(0.01);
  step(model.batch);
  CHECK(device.moved == sizeof(double));
}

TEST_CASE("no backend sees stale weights") {
  if (!has_device()) return;
  const Regression model, plain;
  Program reference = plain.trainer({.backend = Backend::cpu});
  Program expected = compile({plain.x, plain.y}, {plain.loss}, {.backend = Backend::cpu});
  std::vector<Program> trainers, scorers;
  for (const std::string& backend : {tested_device(), std::string(Backend::cpu)}) {
    trainers.push_back(model.trainer({.backend = backend}));
    scorers.push_back(compile({model.x, model.y}, {model.loss}, {.backend = backend}));
  }
  for (const int trainer : {0, 0, 1, 0, 1, 1, 0}) {
    trainers[trainer](model.batch);
    reference(plain.batch);
    for (Program& scorer : scorers) check_close(scorer(model.batch)[0], expected(plain.batch)[0]);
  }
  for (const Regression* each : {&model, &plain}) each->second.bias.set(Tensor::from<float>({3, -3}));
  check_close(scorers[0](model.batch)[0], expected(plain.batch)[0]);
}

TEST_CASE("threads share a device and its parameters") {
  if (!has_device()) return;
  const Regression model;
  const Tensor expected = compile({model.x, model.y}, {model.loss})(model.batch)[0];
  std::vector<std::future<Tensor>> losses;
  for (int thread = 0; thread < 3; ++thread) {
    const auto score = [&model](Program program) {
      for (int k = 0; k < 20; ++k) program(model.batch);
      return program(model.batch)[0];
    };
    losses.push_back(
        std::async(std::launch::async, score, compile({model.x, model.y}, {model.loss}, {.backend = tested_device()})));
  }
  for (std::future<Tensor>& loss : losses) check_close(loss.get(), expected);
}

TEST_CASE("the host works while the device does") {
  if (!has_device()) return;
  using Clock = std::chrono::steady_clock;
  Clock::time_point host_started;
  KernelRegistry kernels = default_kernels();
  kernels.add("erf", Backend::cpu, Layout::row_major, {f32}, {[&](KernelSetup& /*setup*/) -> Launch {
                return [&](const KernelCall& call) {
                  host_started = Clock::now();
                  *call.output<float>() = std::erf(*call.input<float>(0));
                };
              }});

  const Graph graph;
  const Value x = graph.input("x", f32, {});
  const Value slow = [&] {
    const BackendScope scope(graph, tested_device());
    // One work item walks the whole axis, so this is slow on any device, and leaves the host a core.
    return select(cumsum(broadcast_to(x, {1 << 22}), 0), 0, -1);
  }();
  const Value first_to_wait = slow * 2;
  Program program = compile({x}, {first_to_wait, erf(x)}, {.backend = Backend::cpu, .kernels = kernels});
  double earliest = 1;
  for (int run = 0; run < 8; ++run) {
    const Clock::time_point start = Clock::now();
    CHECK(program(Tensor::full(f32, {}, 1))[0].item<float>() == 1 << 23);
    earliest = std::min(earliest, 1.0 * (host_started - start) / (Clock::now() - start));
  }
  CHECK(earliest < 0.5);
}

TEST_CASE("two devices meet on the host") {
  if (!has_device(Backend::cuda) || !has_device(Backend::xpu)) return;
  const Regression split(Backend::xpu), plain;
  Program step = split.trainer({.backend = Backend::cuda}), reference = plain.trainer({.backend = Backend::cpu});
  CHECK(count_runs(step.plan(split.batch), "linear", Backend::xpu) == 1);
  CHECK(count_runs(step.plan(split.batch), "linear", Backend::cuda) == 1);
  for (int k = 0; k < 5; ++k) check_close(step(split.batch)[0], reference(plain.batch)[0]);
}

TEST_CASE("branches and while loops decide anew in each run, and each member draws as on the cpu") {
  if (!has_device()) return;
  const Value x = Graph().input("x", f32, {3});
  const Rng rng(0);
  const auto halved = [&](const Value& a) {
    const Value size = cond(
        a > 0, [&] { return sqrt(a); }, [&] { return -a; });
    const Value small = while_loop(
        size, [](const Value& y) { return y > 1; }, [](const Value& y) { return y / 2; }, {20})[0];
    return Values{small, random_uniform(a.graph(), rng, {2}), random_permutation(a.graph(), rng, 5)};
  };
  Values outputs = vmap(x, halved);
  outputs.push_back(grad(outputs[0], x));
  Program on_device = compile({x}, outputs, {.backend = tested_device(), .strict = true}),
          on_cpu = compile({x}, outputs);
  for (const float scale : {1.0F, 30.0F, -0.1F, -50.0F}) {
    const Tensor point = Tensor::from<float>({scale, 2 * scale, 7 * scale}), state = rng.state().value();
    const std::vector<Tensor> got = on_device(point);
    rng.state().set(state);
    const std::vector<Tensor> expected = on_cpu(point);
    for (size_t k = 0; k < got.size(); ++k) check_close(got[k], expected[k]);
  }
}
