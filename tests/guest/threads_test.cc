// Weft among the threads of a host program.
#include <algorithm>
#include <filesystem>
#include <future>
#include <set>

#include <omp.h>

#include "trainer.h"

using namespace weft;
using namespace weft::testing;

namespace {

/// How many threads `action` starts. It runs on a new thread, for which OpenMP has no workers yet.
int64_t threads_started_by(const std::function<void()>& action) {
  const auto running = [] {
    return std::set<std::filesystem::path>(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  const auto count = [&] {
    const auto before = running();
    action();
    return std::ranges::count_if(running(), [&](const auto& thread) { return !before.contains(thread); });
  };
  return std::async(std::launch::async, count).get();
}

}  // namespace

TEST_CASE("a Program keeps to its number of threads, and with one starts none") {
  for (const std::string& backend : host_backends()) {
    INFO(backend);
    CHECK(threads_started_by([&] { Trainer(backend, 1).train(); }) == 0);
    CHECK(threads_started_by([&] { Trainer(backend, 3).train(); }) <= 2);
  }
  // More than any other test has asked for, so that no idle workers can serve.
  CHECK(threads_started_by([&] { Trainer(Backend::cpu, omp_get_num_procs() + 8).train(1); }) > 0);
}

TEST_CASE("Programs are built and run on several threads at once") {
  for (const std::string& backend : host_backends()) {
    for (const int threads : {1, 2}) {
      INFO(backend, " with ", threads);
      const auto train = [&] { return Trainer(backend, threads).train(); };
      std::vector<std::future<Tensor>> weights(4);
      for (auto& weight : weights) weight = std::async(std::launch::async, train);
      const Tensor alone = train();
      for (auto& weight : weights) check_close(weight.get(), alone, 0);
    }
  }
}

TEST_CASE("Programs of one graph plan for new sizes on several threads at once") {
  const Rng rng(0);
  const nn::Linear layer(8, 8, rng);
  const Value x = Graph().input("x", f32, {"batch", 8}), y = mean(tanh(layer(x)));
  const auto total = [](Program&& program) {
    double sum = 0;
    for (int64_t batch = 1; batch <= 40; ++batch)
      sum += program(Tensor::full(f32, {batch, 8}, batch))[0].item<double>();
    return sum;
  };
  std::vector<std::future<double>> totals(4);
  for (auto& each : totals) each = std::async(std::launch::async, total, compile({x}, {y}, {.threads = 1}));
  const double alone = total(compile({x}, {y}, {.threads = 1}));
  for (auto& each : totals) CHECK(each.get() == alone);
}

TEST_CASE("Programs run inside the host's OpenMP region, wherever they were compiled") {
  for (const std::string& backend : host_backends()) {
    INFO(backend);
    const Tensor expected = Trainer(backend, 4).train(4);
    std::array<std::optional<Trainer>, 2> trainers{Trainer(backend, 4), std::nullopt};
#pragma omp parallel for num_threads(2)
    for (int k = 0; k < 2; ++k) {
      if (!trainers[k]) trainers[k].emplace(backend, 4);
      trainers[k]->train(2);
    }
    for (auto& trainer : trainers) check_close(trainer->train(2), expected);
  }
}

TEST_CASE("the host's OpenMP settings change no result, and stay as they were") {
  for (const std::string& backend : host_backends()) {
    INFO(backend);
    // OpenMP may now give a region fewer threads than it asks for.
    const int many = 2 * omp_get_num_procs() + 4;
    const Tensor expected = Trainer(backend, many).train();
    const auto train = [&] {
      omp_set_dynamic(1);
      omp_set_num_threads(7);
      check_close(Trainer(backend, many).train(), expected, 0);
      CHECK(omp_get_dynamic() != 0);
      CHECK(omp_get_max_threads() == 7);
    };
    std::async(std::launch::async, train).get();
  }
}
