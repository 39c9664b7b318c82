// Random numbers and running statistics, in modules that are applied, saved and loaded.
#include <algorithm>
#include <set>

#include "reread.h"

using namespace weft;
using namespace weft::testing;

namespace {

GraphModule noise(const Rng& rng) {
  const Value x = Graph().input("x", f32, {"n"});
  return {{x}, {{"y", dropout(x, 0.5, rng)}}};
}

void check_all_differ(const std::vector<Tensor>& masks) {
  std::set<std::vector<float>> distinct;
  for (const Tensor& mask : masks) distinct.insert(mask.to_vector<float>());
  CHECK(distinct.size() == masks.size());
}

void check_same_state(const NamedParameters& got, const NamedParameters& expected) {
  REQUIRE(got.size() == expected.size());
  for (size_t k = 0; k < got.size(); ++k) check_close(got[k].second.value(), expected[k].second.value());
}

}  // namespace

TEST_CASE("each call of a module draws its own numbers, in each run") {
  const Rng rng(1);
  for (const GraphModule& module : {noise(rng), reread(noise(rng))}) {
    const Value z = Graph().input("z", f32, {"n"});
    const GraphModule twice = reread({{z}, {{"a", module({z})[0]}, {"b", module({z})[0]}}});

    const Value x = module.inputs()[0];
    Values masks{module["y"], module({x})[0], module({x})[0], dropout(x, 0.5, rng)};
    for (int call = 0; call < 2; ++call) std::ranges::copy(twice({x}), std::back_inserter(masks));
    const auto step = [&](const Values& state, const Values&) { return ScanResult{state, module(state)}; };
    for (const Value& row : split(scan(x, {}, step, {.length = 3}).outputs[0], Shape{1, 1, 1})) masks.push_back(row);

    Program program = compile({x}, masks);
    std::vector<Tensor> drawn;
    for (int run = 0; run < 3; ++run) {
      for (const Tensor& mask : program(Tensor::full(f32, {64}, 1))) drawn.push_back(mask.clone());
    }
    check_all_differ(drawn);
  }
}

TEST_CASE("a module's own gradient sees the masks of its call") {
  const Value x = Graph().input("x", f32, {64});
  const auto step = [](const Values& state, const Values&) { return ScanResult{{dropout(state[0], 0.3, Rng(2))}}; };
  const Value y = scan(x, {}, step, {.length = 2}).state[0];
  const GraphModule module = reread({{x}, {{"y", y}, {"slope", grad(y, x)}}});
  const Value z = ones(Graph(), {64});
  const Values first = module({z}), second = module({z});
  const std::vector<Tensor> results = compile({}, {first[0], first[1], second[0], second[1]})();
  check_close(results[1], results[0]);
  check_close(results[3], results[2]);
  check_all_differ({results[0], results[2]});
}

TEST_CASE("a module's seed decides its numbers") {
  const Value x = Graph().input("x", f32, {"n"});
  const GraphModule module = reread({{x}, {{"a", dropout(x, 0.5, Rng(1))}, {"b", dropout(x, 0.5, Rng(2))}}});
  const auto drawn_with = [&](uint64_t seed) {
    module.seed(seed);
    return program_of(module)(Tensor::full(f32, {64}, 1));
  };
  const std::vector<Tensor> first = drawn_with(5), other = drawn_with(6), again = drawn_with(5);
  check_all_differ({first[0], first[1], other[0], other[1]});
  check_close(again[0], first[0], 0);
  check_close(again[1], first[1], 0);
}

TEST_CASE("each call of a module moves batch norm's statistics, as each call of the layer does") {
  const Tensor batch = Rng(0).normal({8, 3}, 2, 3);
  const auto run = [&](const auto& norm) {
    const Value x = Graph().input("x", f32, {8, 3});
    norm(x + 100);  // Nothing needs this call.
    const Value y = norm(norm(norm(x) * 2 + 1) - x);
    Program program = compile({x}, {y});
    program(batch);
    program(batch);
  };
  const nn::BatchNorm layer(3), wrapped(3);
  run(layer);
  CHECK(layer.num_batches_tracked.value().item<int>() == 6);

  const Value x = Graph().input("x", f32, {"batch", 3});
  const GraphModule direct({x}, {{"y", wrapped(x)}}), loaded = reread(direct);
  for (const GraphModule& module : {direct, loaded}) run([&](const Value& input) { return module({input})[0]; });
  check_same_state(wrapped.state(), layer.state());
  check_same_state(loaded.state(), direct.state());
}

TEST_CASE("each output of a loaded or applied module sets off its own updates") {
  for (const std::vector<size_t>& chosen : {std::vector<size_t>{0}, {1}, {0, 1}}) {
    const nn::BatchNorm norm(2);
    const Graph g;
    const Value a = g.input("a", f32, {4, 2}), b = g.input("b", f32, {4, 2});
    const GraphModule original({a, b}, {{"first", norm(a)}, {"second", norm(b)}});
    const GraphModule loaded = reread(original), applied = reread(original);
    const Graph other;
    const Values arguments{other.input("a", f32, {4, 2}), other.input("b", f32, {4, 2})};

    const auto run = [&](const Values& all_inputs, const Values& all_outputs) {
      Values inputs, outputs;
      std::vector<Tensor> batches;
      for (const size_t k : chosen) {
        inputs.push_back(all_inputs[k]);
        outputs.push_back(all_outputs[k]);
        batches.push_back(Rng(k).normal({4, 2}, 5));
      }
      compile(inputs, outputs)(batches);
    };
    run(original.inputs(), original.outputs());
    run(loaded.inputs(), loaded.outputs());
    run(arguments, applied(arguments));
    CHECK(norm.num_batches_tracked.value().item<int64_t>() == std::ssize(chosen));
    check_same_state(loaded.state(), original.state());
    check_same_state(applied.state(), original.state());
  }
}

TEST_CASE("a checkpoint holds all of a loaded training step") {
  const Scratch scratch;
  const std::string stem = fixture("io/fixtures/version_1/dense");
  const NamedTensors record = load_safetensors(stem + ".safetensors").tensors;
  const auto next_loss = [&](const GraphModule& step) {
    return program_of(step)(record.at("x"), record.at("labels"))[0];
  };

  const GraphModule stopped = load_graph(stem + ".weft"), resumed = load_graph(stem + ".weft");
  for (int run = 0; run < 3; ++run) next_loss(stopped);
  nn::Checkpoint{{"step", stopped}}.save(scratch / "checkpoint");
  nn::Checkpoint{{"step", resumed}}.load(scratch / "checkpoint");
  check_same_state(resumed.state(), stopped.state());
  for (const char* name : {"loss.3", "loss.4", "loss.5"}) check_close(next_loss(resumed), record.at(name), 2e-5);
}
