#include "workloads.h"

#include <map>

#include "speed/allocations.h"
#include "testing.h"

using namespace weft;
using namespace weft::testing;

TEST_CASE("each workload reaches PyTorch's fifth loss, in a tight arena, and its steady steps allocate nothing") {
  // From tools/peers/run_torch.py.
  const std::map<std::string, double> fifth_losses{{"policy", 0.3086624}, {"mlp", 1.9802123},    {"pinn", 0.5059385},
                                                   {"cnn", 2.0915501},    {"espcn", 0.3339723},  {"lstm", 2.2711740},
                                                   {"gpt", 4.9740357},    {"resnet", 1.7331152}, {"unet", 0.3458568},
                                                   {"llama", 0.6043569},  {"gnn", 0.3191864},    {"gmm", 0.8499858}};
  for (const std::string& name : bench::workload_names()) {
    CAPTURE(name);
    const bench::Workload workload = bench::make_workload(name, f32);
    const std::optional<int64_t> at_start = allocation_count();
    Program step = workload.compile_step({.backend = Backend::cpu, .threads = 2});
    Tensor loss(f32, {});
    step.run(workload.batch, {&loss, 1});
    const std::optional<int64_t> when_planned = allocation_count();
    for (int run = 1; run < 5; ++run) step.run(workload.batch, {&loss, 1});
    const std::optional<int64_t> at_end = allocation_count();
    if (at_start) {
      CHECK(when_planned > at_start);
      CHECK(at_end == when_planned);
    } else {
      MESSAGE("skipped the count of allocations");
    }
    CHECK(loss.item<double>() == doctest::Approx(fifth_losses.at(name)).epsilon(1e-5));
    const PlanSummary plan = step.plan(workload.batch);
    CHECK(5 * plan.arena_bytes <= 6 * plan.peak_live_bytes);
  }
}
