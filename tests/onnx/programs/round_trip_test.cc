// What Weft's import keeps of its own export, and what the export refuses.
#include "scratch.h"
#include "testing.h"

using namespace weft;
using namespace weft::testing;

namespace {

GraphModule reread(const GraphModule& model) {
  const Scratch folder;
  save_onnx(folder / "model.onnx", model);
  return load_onnx(folder / "model.onnx");
}

/// The output, and two derivatives by the first input of the sum of its square.
std::vector<Tensor> derivatives(const GraphModule& model, const std::vector<Tensor>& inputs) {
  const Value &x = model.inputs()[0], &y = model.outputs()[0], first = grad(sum(square(y + 1)), x);
  return compile(model.inputs(), {y, first, grad(sum(square(first)), x)})(inputs);
}

/// It takes the round trip twice, as a model that is tuned again does.
void check_kept(const GraphModule& model, const std::vector<Tensor>& inputs) {
  const std::vector<Tensor> expected = derivatives(model, inputs), got = derivatives(reread(reread(model)), inputs);
  for (size_t k = 0; k < expected.size(); ++k) check_close(got[k], expected[k], 1e-4);
}

void check_kept(const std::function<Value(const Value&)>& function) {
  const Value x = Graph().input("x", f32, {"n", 2});
  check_kept({{x}, {{"y", function(x)}}}, {Tensor::from<float>({0, 0.7F, -0.6F, 1.3F, 2.4F, 0}).reshaped({3, 2})});
}

Value straight_through(const Value& x) {
  return custom_gradient(
      x, [](const Value& a) { return round(a); },
      [](const Backward& b) { return Gradients{b.dout() * cos(b.input() * b.output()) / b.input().dim(0)}; })[0];
}

struct Reversal {
  static constexpr auto signature = "reversal(x) -> y";
  TensorType infer(const TensorType& x) const { return x; }
  Gradients gradient(const Backward& b) const { return {-2 * b.dout()}; }
  Value decompose(const Value& x) const { return x; }
};

Value over_rows(const Value& x, Value (*function)(const Value&)) {
  const auto step = [&](const Values& state, const Values& row) {
    return ScanResult{{sin(state[0]) + function(state[0] + row[0])}};
  };
  return scan(zeros(x.graph(), {2}), x, step).state[0];
}

std::vector<std::string> names_of(const Parameters& parameters) {
  std::vector<std::string> names;
  for (const Parameter& parameter : parameters) names.push_back(parameter.name());
  return names;
}

}  // namespace

TEST_CASE("stop_gradient is kept") {
  check_kept([](const Value& x) { return x * stop_gradient(x); });
  check_kept([](const Value& x) { return over_rows(x, [](const Value& a) { return a * stop_gradient(a); }); });
}

TEST_CASE("custom gradients are kept") {
  check_kept(straight_through);
  check_kept([](const Value& x) { return over_rows(x, straight_through); });
  check_kept([](const Value& x) { return sin(apply_op(Reversal{}, {x})); });
  check_kept([](const Value& x) { return cast(straight_through(cast(x, f64)), f32); });
}

TEST_CASE("a rule is kept with several results, a parameter, and rules of its own") {
  const Parameter scale(Tensor::from<float>({2, 3}), "scale");
  check_kept([&](const Value& x) {
    const auto forward = [&](const Values& a) { return Values{a[0] * scale, a[0] + a[1]}; };
    const auto rule = [&](const Backward& b) {
      return Gradients{straight_through(3 * b.dout(0)) * scale, tanh(b.dout(1) * stop_gradient(b.output(0)))};
    };
    const Values y = custom_gradient({x, sin(x)}, forward, rule);
    return y[0] * y[1];
  });
}

TEST_CASE("composed functions keep their slope at zero") {
  check_kept([](const Value& x) { return softplus(x) + log_sigmoid(2 * x) + log1p(x); });
  check_kept([](const Value& x) { return atan2(x, flip(x, {1})); });
}

TEST_CASE("what trains is what trained") {
  const Parameter weight(Tensor::from<float>({1, 2}), "weight"), fixed(Tensor::from<float>({3, 4}), "fixed");
  const Parameter temperature(Tensor::full(f32, {}, 2), "temperature");
  const Value x = Graph().input("x", f32, {"n", 2});
  const Value y = nn::eval(nn::frozen(nn::BatchNorm(2)))(x * weight * fixed.frozen()) / temperature;
  const GraphModule model = reread(reread({{x}, {{"y", y}}}));
  CHECK(names_of(model.parameters()) == std::vector<std::string>{"weight", "temperature"});

  // Without a scale, batch normalization is written as its decomposition.
  const Graph graph = x.graph();
  const Value plain = batch_norm(x, {}, {}, graph.read(weight), graph.read(fixed), {.training = false}).y;
  CHECK(reread({{x}, {{"y", plain}}}).parameters().empty());
}

TEST_CASE("a convolution's weight may have named sizes") {
  const Rng rng(0);
  const Value x = Graph().input("x", f32, {"n", "c", "h", "w"}), weight = x.graph().input("k", f32, {3, "c", "a", "b"});
  const std::vector<Tensor> inputs{rng.normal({2, 2, 7, 6}), rng.normal({3, 2, 3, 2})};
  const Value y = tanh(conv2d(x, weight, {}, {.stride = 2, .padding = 1}) / 4);
  check_kept({{x, weight}, {{"y", y}}}, inputs);
  check_kept({{x, weight}, {{"y", grad(sum(y), x)}}}, inputs);
  check_kept({{x, weight}, {{"y", grad(sum(y), weight)}}}, inputs);
}

TEST_CASE("state that a run updates is refused") {
  const Scratch folder;
  const Value x = Graph().input("x", f32, {"n", 2});
  const std::string error = error_of([&] { save_onnx(folder / "model.onnx", {{x}, {{"y", nn::BatchNorm(2)(x)}}}); });
  check_mentions(error, {"updates", "running_mean", "nn::eval"});
  CHECK(!std::filesystem::exists(folder / "model.onnx"));
  CHECK(reread({{x}, {{"y", dropout(x, 0.5, Rng(0))}}}).outputs().size() == 1);
}

TEST_CASE("branches, while loops and solvers are kept") {
  const auto shrunk = [](const Value& row) {
    const Value start = cond(
        sum(row) > 1, [&] { return sqrt(sum(row)) * row; }, [&] { return sin(row); });
    return while_loop(
        start, [](const Value& y) { return norm(y) > 0.9; }, [](const Value& y) { return 0.7 * tanh(y); }, {9})[0];
  };
  check_kept([&](const Value& x) { return shrunk(x); });
  check_kept([&](const Value& x) { return vmap(x, shrunk)[0]; });
  check_kept([&](const Value& x) { return grad(vmap(x, shrunk)[0], x); });
  const Value a = Graph().input("a", f32, {2});
  const GraphModule root = reread({{a}, {{"x", find_root([&](const Value& x) { return x * x - a; }, ones_like(a))}}});
  check_close(compile(root.inputs(), {grad(root["x"], root["a"])})(Tensor::from<float>({1, 4}))[0],
              Tensor::from<float>({0.5, 0.25}));
}

TEST_CASE("a loop that runs out of steps still fails") {
  const Value x = Graph().input("x", f32, {});
  const Value y = while_loop(
      x, [](const Value& a) { return a > 1; }, [](const Value& a) { return a / 2; }, {3})[0];
  const GraphModule model = reread({{x}, {{"y", y}}});
  Program program = compile(model.inputs(), model.outputs());
  CHECK(program(Tensor::full(f32, {}, 8))[0].item<float>() == 1);
  CHECK_THROWS_AS(program(Tensor::full(f32, {}, 9)), Error);
}
