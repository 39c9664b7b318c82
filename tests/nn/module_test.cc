#include <bit>

#include "testing.h"

using namespace weft;
using namespace weft::testing;

namespace {

struct Tied : nn::Module {
  nn::Embedding tokens;
  nn::BatchNorm norm{3};
  nn::Linear head;

  explicit Tied(const Rng& rng) : tokens(5, 3, rng), head(3, 5, rng) { head.weight = tokens.weight; }
  void members(nn::Members& m) override {
    m("tokens", tokens);
    m("norm", norm);
    m("head", head);
  }
};

std::vector<std::string> names_in(const NamedTensors& tensors) {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : tensors) names.push_back(name);
  return names;
}

}  // namespace

TEST_CASE("modules: a tied weight is trained once, saved under both names, and loaded from either") {
  const Tied model(Rng(0)), other(Rng(1));
  CHECK(model.parameters() == Parameters{model.tokens.weight, model.norm.weight, model.norm.bias, model.head.bias});
  CHECK(parameters(model.head, model.tokens) == Parameters{model.head.weight, model.head.bias});
  NamedTensors tensors = other.state_dict();
  CHECK(names_in(tensors) == std::vector<std::string>{"head.bias", "head.weight", "norm.bias",
                                                      "norm.num_batches_tracked", "norm.running_mean",
                                                      "norm.running_var", "norm.weight", "tokens.weight"});
  tensors["head.weight"].set(0, 9);
  check_mentions(error_of([&] { model.load_state_dict(tensors); }),
                 {"tied, but different: tokens.weight and head.weight"});
  tensors.erase("tokens.weight");
  model.load_state_dict(tensors);
  check_close(model.tokens.weight.value(), tensors["head.weight"], 0);
}

TEST_CASE("modules: a load that fails lists all that is wrong, and changes nothing") {
  const Tied model(Rng(0));
  const NamedTensors before = model.state_dict();
  NamedTensors tensors = Tied(Rng(1)).state_dict();
  tensors.erase("norm.bias");
  tensors["stray"] = Tensor();
  tensors["norm.weight"] = Tensor(f32, {4});
  for (const bool strict : {true, false}) {
    check_mentions(error_of([&] { model.load_state_dict(tensors, {strict}); }),
                   {"missing: norm.bias", "extra: stray", "misshapen: norm.weight is f32[4], not f32[3]"});
  }
  tensors["norm.weight"] = Tensor::full(bf16, {3}, 2);
  check_mentions(error_of([&] { model.load_state_dict(tensors); }), {"missing: norm.bias"});
  for (const auto& [name, tensor] : model.state_dict()) check_close(tensor, before.at(name), 0);

  const nn::LoadReport report = model.load_state_dict(tensors, {.strict = false});
  CHECK(report.missing == std::vector<std::string>{"norm.bias"});
  CHECK(report.extra == std::vector<std::string>{"stray"});
  check_close(model.norm.weight.value(), Tensor::full(f32, {3}, 2), 0);
}

TEST_CASE("modules: a clone has the values and the ties, but parameters of its own") {
  const Tied model(Rng(0)), copy = nn::clone(model);
  CHECK(copy.head.weight == copy.tokens.weight);
  CHECK(copy.head.weight != model.head.weight);
  CHECK(copy.norm.running_mean != model.norm.running_mean);
  check_close(copy.head.weight.value(), model.head.weight.value(), 0);

  nn::Sequential stages{relu, model.head}, other = nn::clone(stages);
  CHECK(stages.at<nn::Linear>(1).weight == model.head.weight);
  CHECK(other.at<nn::Linear>(1).weight != model.head.weight);
  check_mentions(error_of([&] { stages.at<nn::Linear>(0); }), {"none of that type has the number 0"});
}

TEST_CASE("modules: a clone follows its model, buffers too") {
  const Tied model(Rng(0)), target = nn::clone(model);
  const Graph graph;
  NamedTensors raised = model.state_dict();
  for (auto& [name, tensor] : raised) tensor = evaluate(graph.constant(tensor) + 8);
  model.load_state_dict(raised);
  compile({}, {}, {.updates = nn::follow(graph, target, model, 0.25)})();
  check_close(target.head.weight.value(), evaluate(graph.read(model.head.weight) - 6));
  check_close(target.norm.running_var.value(), Tensor::full(f32, {3}, 3));
  CHECK(target.norm.num_batches_tracked.value().item<int64_t>() == 8);
  check_mentions(error_of([&] { (void)nn::follow(graph, model, model, 1); }), {"make the target with nn::clone"});
  check_mentions(error_of([&] { (void)nn::follow(graph, target.head, model, 1); }),
                 {"has 2 tensors, but the source 8"});
}

TEST_CASE("modules: a frozen use gives its parameters no gradient, but passes one on") {
  const nn::Linear layer(1, 1, Rng(0), {.bias = false});
  layer.weight.set(Tensor::full(f32, {1, 1}, 3));
  const Value x = ones(Graph(), {1});
  CHECK(evaluate(grad(layer(layer(x)), layer.weight)).item<float>() == 6);
  CHECK(evaluate(grad(nn::frozen(layer)(layer(x)), layer.weight)).item<float>() == 3);
  CHECK(nn::frozen(layer).parameters().empty());
}

TEST_CASE("modules: BatchNorm's statistics move only with the calls that a Program runs, and evaluation sees them") {
  const nn::BatchNorm norm(1, {.momentum = 0.5});
  const Value x = Graph().input("x", f32, {"batch", 1});
  const Value unused = norm(x + 100), y = norm(x);
  Program train = compile({x}, {y}), predict = compile({x}, {nn::eval(norm)(x)});
  const Tensor batch = Tensor::from<float>({2, 4, 6}, {3, 1});
  train(batch);
  check_close(predict(batch)[0], Tensor::from<float>({0, 1.264909, 2.529817}, {3, 1}));
  CHECK(norm.running_mean.value().item<float>() == 2);
  CHECK(norm.num_batches_tracked.value().item<int64_t>() == 1);
  CHECK(norm.training());
}

TEST_CASE("mixed precision: products and their gradients are bfloat16, and the weights stay float32") {
  const Rng rng(0);
  const nn::Conv2d conv(2, 4, 3, rng);
  const nn::Linear head(36, 3, rng);
  const Tensor images = rng.normal({4, 2, 5, 5});
  const auto program = [&](bool enabled) {
    const Value x = Graph().input("x", f32, {4, 2, 5, 5});
    const Value y = [&] {
      const nn::MixedPrecision scope(x.graph(), enabled);
      return head(flatten(tanh(conv(x)), 1));
    }();
    return compile({x}, {y, grad(sum(square(y)), conv.weight), grad(sum(square(y)), head.weight)});
  };
  const std::vector<Tensor> mixed = program(true)(images), exact = program(false)(images);
  for (size_t k = 0; k < exact.size(); ++k) {
    check_close(mixed[k], exact[k], 2e-2);
    CHECK(mixed[k].to_vector<float>() != exact[k].to_vector<float>());
  }
}

TEST_CASE("mixed precision: plans round to bfloat16 as Tensor::to does, at every tie and limit") {
  std::vector<float> numbers;
  for (uint32_t upper = 0; upper <= 0xffff; ++upper) {
    for (const uint32_t lower : {0, 1, 0x7fff, 0x8000, 0x8001, 0xffff})
      numbers.push_back(std::bit_cast<float>(upper << 16 | lower));
  }
  const Value x = Graph().input("x", f32, {"count"}), narrow = cast(x, bf16);
  const std::vector<Tensor> got = compile({x}, {narrow, cast(narrow, f32)})(Tensor::from(numbers));
  const Tensor expected = Tensor::from(numbers).to(bf16);
  check_close(got[0], expected, 0);
  check_close(got[1], expected.to(f32), 0);
}

TEST_CASE("mixed precision: an inner scope can keep float32") {
  const Value x = full(Graph(), {1, 1}, 1.001);
  const nn::MixedPrecision outer(x.graph());
  const Value exact = [&] {
    const nn::MixedPrecision inner(x.graph(), false);
    return matmul(x, x);
  }();
  CHECK(evaluate(exact).item<float>() == 1.001F * 1.001F);
  CHECK(evaluate(matmul(x, x)).item<float>() == 1);
}
