#include "testing.h"

using namespace weft;
using namespace weft::testing;

TEST_CASE("a part of a parameter is updated in place, and a failed run undoes that") {
  const Graph graph;
  const Value start = graph.input("start", i64, {}), picked = graph.input("picked", i64, {});
  const Value rows = graph.input("rows", f32, {2, 3}), ids = graph.input("ids", i64, {2});
  const Parameter cache(Tensor::full(f32, {5000, 3}, 1)), table(Tensor::full(f32, {5000, 3}, 1));
  const Value next = dynamic_update_slice(cache, rows, start, 0);
  Program step = compile({start, picked, rows, ids}, {gather(next, picked)},
                         {.updates = assign(cache, next) + assign(table, index_add(table, ids, rows))});
  std::vector<Tensor> inputs{Tensor::full(i64, {}, 7), Tensor::full(i64, {}, 8), Tensor::full(f32, {2, 3}, 2),
                             Tensor::from<int64_t>({-1, 4999})};
  CHECK(step.plan(inputs).arena_bytes < 1000);
  CHECK(step(inputs)[0].to_vector<int>() == std::vector{2, 2, 2});
  CHECK(table.value().at(3 * 4999).as<int>() == 5);
  const Tensor old_cache = cache.value(), old_table = table.value();
  for (const auto& [first, index] : {std::pair(0, 5000), std::pair(4999, 0), std::pair(-1, 0)}) {
    inputs[0].set(0, first);
    inputs[1].set(0, index);
    check_mentions(error_of([&] { step(inputs); }), {"out of range"});
    check_close(cache.value(), old_cache, 0);
    check_close(table.value(), old_table, 0);
  }
}

TEST_CASE("whatever else reads a patched parameter sees its old value") {
  const Value ids = Graph().input("ids", i64, {1});
  const Parameter table(Tensor::full(f32, {5000}, 1)), twice(Tensor(f32, {5000})), copy(Tensor(f32, {5000}));
  const Value old = ids.graph().read(table), next = index_copy(old, ids, Tensor::full(f32, {1}, 9));
  for (const Updates& more : {assign(twice, old * 2), assign(copy, old)}) {
    table.set(Tensor::full(f32, {5000}, 1));
    Program step = compile({ids}, {sum(next - old)}, {.updates = assign(table, next) + more});
    CHECK(step(Tensor::from<int64_t>({3}))[0].item<int>() == 8);
    CHECK(table.value().at(3).as<int>() == 9);
  }
  CHECK(twice.value().at(3).as<int>() == 2);
  CHECK(copy.value().at(3).as<int>() == 1);
}

TEST_CASE("a parameter takes a tensor's memory only if nothing else has it") {
  std::vector<float> numbers{1};
  Tensor shared = Tensor::from(numbers);
  const Parameter first(shared), second(Tensor::over(numbers, {1}));
  shared.set(0, numbers[0] = 5);
  CHECK(first.value().item<int>() + second.value().item<int>() == 2);
}
