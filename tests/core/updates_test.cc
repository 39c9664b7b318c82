#include "testing.h"

using namespace weft;
using namespace weft::testing;

namespace {

Parameter holding(float value, const std::string& name = "p") { return Parameter(Tensor::from<float>({value}), name); }
float value_of(const Parameter& parameter) { return parameter.value().item<float>(); }

}  // namespace

TEST_CASE("a moving average of a weight follows its update in one line") {
  const Parameter weight = holding(1), average = holding(0);
  const Graph graph;
  Updates updates = optim::SGD({weight}, {.lr = 0.25}).minimize(sum(square(graph.read(weight))));
  updates += assign(average, 0.5 * graph.read(average) + 0.5 * updates.next(weight));
  Program step = compile({}, {}, {.updates = updates});
  step();
  step();
  CHECK(value_of(weight) == 0.25F);
  CHECK(value_of(average) == 0.25F);
}

TEST_CASE("a run reads old values throughout, so two parameters can swap") {
  const Parameter a = holding(1), b = holding(2);
  const Graph graph;
  const Updates swap = assign(a, graph.read(b)) + assign(b, graph.read(a));
  CHECK(compile({}, {graph.read(a)}, {.updates = swap})()[0].item<float>() == 1);
  CHECK(value_of(a) == 2);
  CHECK(value_of(b) == 1);
  compile({}, {}, {.updates = assign(a, graph.read(b) * 3) + assign(b, graph.read(a) * 5)})();
  CHECK(value_of(a) == 3);
  CHECK(value_of(b) == 10);
}

TEST_CASE("two writes to one value are an error, and so is a write of another type") {
  const Parameter count = holding(0, "count");
  const Value old = Graph().read(count);
  check_mentions(error_of([&] { (void)(assign(count, old + 1) + assign(count, old * 2)); }),
                 {"count", "updates_test.cc"});
  check_mentions(error_of([&] { (void)assign(count, cast(old, f64)); }), {"count", "f64[1]", "f32[1]"});
}

TEST_CASE("programs share parameters, and results outlive later runs") {
  const Parameter count = holding(0);
  const Value written = Graph().read(count);
  Program increment = compile({}, {}, {.updates = assign(count, written + 1)}),
          look = compile({}, {Graph().read(count)});
  const Tensor before = look()[0];
  increment();
  CHECK(before.item<float>() == 0);
  CHECK(look()[0].item<float>() == 1);
}
