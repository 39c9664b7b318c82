
#include "testing.h"

using namespace weft;
using namespace weft::testing;

TEST_CASE("attention by blocks agrees with its formula, whatever the mask, the lengths and the threads") {
  const Rng rng(0);
  for (const auto& [heads, queries, keys] : {std::array<int64_t, 3>{1, 300, 300}, {3, 70, 131}, {2, 133, 17}}) {
    for (int variant = 0; variant < 6; ++variant) {
      CAPTURE(queries);
      CAPTURE(variant);
      const Graph graph;
      const bool causal = variant % 2 == 1;
      const Value q = graph.constant(rng.normal({heads, queries, 20}, 0, 1, f64)),
                  v = graph.constant(rng.normal({heads, keys, 9}, 0, 1, f64));
      const Value k = graph.constant(rng.normal({variant < 2 ? 1 : heads, keys, 20}, 0, 1, f64));
      const Value shifts = graph.constant(rng.normal({queries, keys}, 0, 1, f64)),
                  seen = shifts > -1 || arange(graph, keys) == 0;
      const Value mask = variant < 2 ? Value() : variant < 4 ? seen : shifts;
      Value scores = matmul(q, k, {.transpose_y = true}) * -0.3;
      if (mask.defined()) scores = variant < 4 ? where(seen, scores, -1e9) : scores + shifts;
      if (causal) scores = where(tril(ones(graph, {queries, keys}, boolean)), scores, -1e9);
      const auto results = [&](const Value& y) {
        Values all = grad(sum(sin(y)), {q, k, v});
        all.push_back(y);
        return compile({}, all, {.backend = Backend::cpu, .threads = 3})();
      };
      const std::vector<Tensor> got = results(attention(q, k, v, {mask, causal, -0.3})),
                                expected = results(matmul(softmax(scores), v));
      for (size_t i = 0; i < got.size(); ++i) check_close(got[i], expected[i], 1e-12);
    }
  }
}

TEST_CASE("attention and its gradient hold no scores") {
  const Value x = Graph().input("x", f32, {2, 4096, 16});
  Program program = compile({x}, {grad(sum(square(attention(x, x, x, {.causal = true}))), x)});
  CHECK(program.plan({Tensor(f32, {2, 4096, 16})}).arena_bytes < 4096 * 4096 / 4);
}
