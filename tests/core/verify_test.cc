#include "weft/core/plan/verify.h"

#include "testing.h"
#include "weft/core/plan/specialize.h"

using namespace weft;
using namespace weft::detail;
using namespace weft::testing;

namespace {

/// The steps of cos(exp(sin(x))), with their layouts.
Schedule three_steps() {
  const Value x = Graph().input("x", f32, {100});
  const PlanOptions options{.backend = Backend::cpu, .optimizations = Optimizations::none()};
  const KernelTable& table = KernelTable::of(default_kernels());
  Schedule schedule =
      lower(specialize(Computation::of({x}, {cos(exp(sin(x)))}, {}), {}, table, options), table, options);
  assign_layouts(schedule, options.optimizations);
  return schedule;
}

}  // namespace

TEST_CASE("the verifier names the pass that broke a schedule") {
  Schedule schedule = three_steps();
  CHECK_NOTHROW(verify(schedule, "test"));
  SUBCASE("order") {
    std::swap(schedule.steps[0], schedule.steps[1]);
    check_mentions(error_of([&] { verify(schedule, "swap"); }),
                   {"after the pass \"swap\"", "exp reads", "before it is written"});
  }
  SUBCASE("bounds") {
    schedule.slots[schedule.steps[0].outputs[0]].offset = 1;
    check_mentions(error_of([&] { verify(schedule, "shift"); }), {"sin reaches past the buffer"});
  }
  SUBCASE("memory") {
    plan_memory(schedule, Optimizations::none());
    CHECK_NOTHROW(verify_arena(schedule, nullptr));
    for (Buffer& buffer : schedule.buffers) buffer.position = 0;
    schedule.steps[2].inputs = schedule.steps[0].outputs;
    check_mentions(error_of([&] { verify_arena(schedule, nullptr); }), {"cos reads", "overwritten"});
  }
}
