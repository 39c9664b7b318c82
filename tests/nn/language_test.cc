// What language models are made of.

#include "testing.h"

using namespace weft;
using namespace weft::testing;

TEST_CASE("products read narrow weights as they are stored, and give the gradient of the other operand") {
  const Rng rng(0);
  for (const auto& [dtype, in] : {std::pair(i8, 320), std::pair(i8, 96), std::pair(f16, 301), std::pair(bf16, 301)}) {
    for (const int64_t rows : {1, 3, 9, 200}) {
      INFO(to_string(dtype), " by ", rows, " rows");
      const Tensor numbers = rng.normal({277, in});
      const Value x = Graph().input("x", f32, {rows, in});
      const Quantized q = dtype == i8 ? quantize_blocks(numbers, in == 96 ? 96 : 32) : Quantized{numbers.to(dtype), {}};
      const Value stored = x.graph().read(Parameter(q.steps));
      const Value weight = dtype == i8 ? dequantize_blocks(stored, Parameter(q.scales)) : cast(stored, f32);
      check_close(evaluate(weight), numbers, 0.01);
      const Value y = linear(x, weight, Parameter(rng.normal({277}))), dx = grad(sum(square(y)), x);
      const Tensor point = rng.normal({rows, in});
      Program fast = compile({x}, {y, dx}, {.backend = Backend::cpu});
      const auto expected = compile({x}, {y, dx}, {.optimizations = Optimizations::none()})(point), got = fast(point);
      for (const size_t k : {0, 1}) check_close(got[k], expected[k]);
      CHECK(fast.plan({point}).arena_bytes <= 8 * rows * 277 + 256);
    }
  }
  check_mentions(error_of([] { quantize_blocks(Tensor(f32, {2, 40})); }), {"multiple of 32"});
  check_mentions(error_of([] { quantize_blocks(Tensor::full(f32, {32}, NAN)); }), {"nan"});
}

TEST_CASE("attention with grouped heads and an offset equals that with repeated heads and a mask") {
  const Rng rng(0);
  for (const int64_t queries : {1, 3, 70}) {
    const Graph graph;
    const Value offset = graph.input("offset", i32, {}), q = graph.input("q", f32, {2, 6, queries, 20});
    const Value k = graph.input("k", f32, {2, 3, 150, 20}), v = graph.input("v", f32, {2, 3, 150, 9});
    const auto repeated = [](const Value& x) { return gather(x, Tensor::from<int64_t>({0, 0, 1, 1, 2, 2}), 1); };
    const Value mask = arange(graph, 150, i32) <= unsqueeze(arange(graph, queries, i32), {1}) + offset;
    Values outputs;
    for (const Value& y : {attention(q, k, v, {.offset = offset}), attention(q, repeated(k), repeated(v), {mask})}) {
      outputs.push_back(y);
      for (const Value& gradient : grad(sum(sin(y)), Values{q, k, v})) outputs.push_back(gradient);
    }
    Program program = compile({offset, q, k, v}, outputs);
    for (const int first : {0, 41, -2, 149, 1000, -1000}) {
      const auto results = program(Tensor::full(i32, {}, first), rng.normal(sizes_of(q.shape())),
                                   rng.normal(sizes_of(k.shape())), rng.normal(sizes_of(v.shape())));
      for (size_t i = 0; i < 4; ++i) check_close(results[i], results[i + 4]);
    }
  }
}

TEST_CASE("rotary embeddings turn pairs by their angles") {
  const Graph graph;
  const Value x = graph.constant(doubles({1, 2, 3, 4})), position = full(graph, {}, 2, i64);
  const double c = std::cos(2), s = std::sin(2), d = std::cos(0.2), t = std::sin(0.2);
  check_close(evaluate(rotary_embedding(x, position, {100})),
              doubles({c - 3 * s, 2 * d - 4 * t, 3 * c + s, 4 * d + 2 * t}), 1e-14);
  check_close(evaluate(rotary_embedding(x, position, {100, true})),
              doubles({c - 2 * s, 2 * c + s, 3 * d - 4 * t, 4 * d + 3 * t}), 1e-14);
}

TEST_CASE("sampling keeps the largest logits, in their proportions") {
  const Value logits = broadcast_to(log(Graph().constant(doubles({0.1, 0.4, 0.2, 0.3}))), {20000, 4});
  const auto shares = [&](SamplingOptions options) {
    return evaluate(mean(one_hot(random_categorical(logits, Rng(1), options), 4, f64), 0));
  };
  check_close(shares({.top_k = 2}), doubles({0, 4. / 7, 0, 3. / 7}), 0.015);
  check_close(shares({.top_k = 9, .top_p = 0.75}), doubles({0, 4. / 9, 2. / 9, 3. / 9}), 0.015);
  check_close(shares({.temperature = 0.5}), doubles({1. / 30, 16. / 30, 4. / 30, 9. / 30}), 0.015);
  check_close(shares({.temperature = 0}), doubles({0, 1, 0, 0}), 0);
}

TEST_CASE("a recomputed block has the same derivatives and dropout, in less memory") {
  const nn::Linear layer(64, 64, Rng(0), {.dtype = f64});
  std::vector<std::vector<Tensor>> results;
  std::vector<int64_t> arenas;
  for (const bool recomputes : {false, true}) {
    const Rng rng(1);
    const Value x = Graph().input("x", f64, {257, 64});
    const auto block = [&](Value h) {
      for (int k = 0; k < 8; ++k) h = sin(layer(h - mean(h, 0)));
      return dropout(h, 0.1, rng);
    };
    Value y = x;
    for (int k = 0; k < 8; ++k) y = recomputes ? recompute(y, block)[0] : block(y);
    const Value dx = grad(sum(y), x);
    const Tensor point = Rng(2).normal({257, 64}, 0, 1, f64);
    arenas.push_back(compile({x}, {y, dx}).plan({point}).arena_bytes);
    results.push_back(compile({x}, {y, grad(sum(y), layer.weight), grad(sum(square(dx)), layer.bias)})(point));
  }
  for (size_t k = 0; k < 3; ++k) check_close(results[1][k], results[0][k], 1e-12);
  CHECK(2 * arenas[1] < arenas[0]);
}
